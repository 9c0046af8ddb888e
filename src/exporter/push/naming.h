/*
 * The labels of a job's series in Pyroscope. /ingest takes them as SERVICE{NAME=VALUE,...}, which
 * has no way to quote. A value that does not fit there goes on each sample of the pprof instead,
 * and the server makes the same series of that.
 */
#pragma once

#include "exporter/push/settings.h"
#include "history/job_facts.h"

/* A zeroed one is empty and ready. */
struct series_name {
	/* The parameter "name", not yet escaped for a URL. */
	struct buffer text;
	/* Names and values in turn. */
	string_vec sample_labels;
	struct arena arena;
};

/* Of the tenant, and of the labels that the user adds. */
MUST_CHECK struct sonde_error *naming_check(const struct push_settings *settings);

struct naming {
	const struct push_settings *settings;
	const char *host;
	const struct job_facts *jobs;
};

/* No two jobs of a host get the same, or the server would drop one's profile as a duplicate. */
MUST_CHECK struct sonde_error *naming_make(const struct naming *naming, const struct job_fact *job,
					   struct series_name *name);
void series_name_free(struct series_name *name);
