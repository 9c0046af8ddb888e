/*
 * Continuous profiles, as the exporter sees them. Other processes do the sampling and writing, so
 * counters are served whatever becomes of those. They are restarted, and end with the exporter.
 */
#pragma once

#include "exporter/continuous/shared.h"

struct continuous;

/* Claims the folder for this host, and starts sampling. @epoll_fd is made to wake for news. */
MUST_CHECK struct sonde_error *continuous_start(const struct continuous_options *options,
						int epoll_fd, struct continuous **continuous);

/* Waits a few seconds at most for the last samples to be written. */
void continuous_stop(struct continuous *continuous);
DEFINE_CLEANUP(struct continuous, continuous_stop)

/* Call it at least every second or so. It does not wait for the samplers. */
void continuous_keep_up(struct continuous *continuous);

const struct continuous_health *continuous_health(const struct continuous *continuous);

/* Whether a process is sampling, and has lately got through its work. */
bool continuous_is_up(const struct continuous *continuous);

uint64_t continuous_starts(const struct continuous *continuous);
