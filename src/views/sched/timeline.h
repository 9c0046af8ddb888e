/*
 * A history as a timeline. A CPU's track shows who ran on it. A thread's shows when it ran, could
 * have run and slept. An arrow leads from each wakeup to the run that follows.
 */
#pragma once

#include "views/sched/history.h"
#include "views/timeline/timeline.h"

/* Reads all of a freshly opened recording into an empty @timeline. */
MUST_CHECK struct sonde_error *sched_fill_timeline(struct recording *recording,
						   struct timeline *timeline);
