/*
 * The exporter's pusher. It has a process of its own, so that neither a server nor a file can hold
 * up scrapes or sampling. That is restarted if it ends.
 */
#pragma once

#include "exporter/push/progress.h"
#include "exporter/push/settings.h"
#include "exporter/trouble.h"
#include "history/layout.h"

/* All that this points to must outlive the process. */
struct push_process_options {
	const struct push_settings *settings;
	const char *folder;
	struct layout_host host;
	struct troubles *troubles;
};

struct push_process;

/* The stop signals must be blocked: the pusher stops after the sampler, and not along with it. */
MUST_CHECK struct sonde_error *push_process_start(const struct push_process_options *options,
						  struct push_process **process);

/* Waits a few seconds at most for the last files to be pushed. */
void push_process_stop(struct push_process *process);
DEFINE_CLEANUP(struct push_process, push_process_stop)

/* Call it every second or so. It does not wait for the pusher. */
void push_process_keep_up(struct push_process *process);

/* Since the exporter started. */
const struct push_progress *push_process_progress(const struct push_process *process);
