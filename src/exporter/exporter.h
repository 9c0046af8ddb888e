/*
 * Serves counters for each cgroup to Prometheus. One thread does all of it, so scrapes need no
 * locks and cannot see a total half updated.
 */
#pragma once

#include "exporter/ceems.h"
#include "exporter/continuous/shared.h"
#include "exporter/http.h"
#include "exporter/meter.h"
#include "exporter/push/settings.h"
#include "exporter/selection.h"

/* All that this points to must outlive the exporter. */
struct exporter_options {
	struct http_settings http;
	/* Lists in the syntax of -e. */
	string_vec events;
	/* Lists in the syntax of -M. */
	string_vec metrics;
	struct ceems_choice ceems[CEEMS_FAMILIES];
	bool ceems_names;
	/* Null for the one that the kernel gives. */
	const char *hostname;
	/* Its globs are as typed. */
	struct selection selection;
	/* METHOD_COUNT for the best that works. */
	enum method method;
	uint64_t grace_ns;
	bool serves_profiles;
	struct continuous_settings continuous;
	/* With a URL, it needs a folder of continuous profiles. */
	struct push_settings push;
	const struct machine *machine;
	struct notes *notes;
};

struct exporter;

/* Returns once it listens, and counts the cgroups that exist. It takes over the stop signals. */
MUST_CHECK struct sonde_error *exporter_open(const struct exporter_options *options,
					     struct exporter **exporter);
void exporter_close(struct exporter *exporter);
DEFINE_CLEANUP(struct exporter, exporter_close)

const char *exporter_url(const struct exporter *exporter);

/* Until SIGTERM, SIGINT or SIGHUP. */
MUST_CHECK struct sonde_error *exporter_run(struct exporter *exporter);
