/* Keeps the samples of a window, and notes its marks in the recording. */
#pragma once

#include "agent/window.h"
#include "capture/collector.h"

/* @window must outlive the collector. */
MUST_CHECK struct sonde_error *window_collector_new(struct window *window,
						    struct collector **collector);
