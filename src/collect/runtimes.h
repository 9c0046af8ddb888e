/* Reads the frames of Python, Java and JavaScript for each sample that has a copy of the stack. */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_RUNTIMES "runtimes"

MUST_CHECK struct sonde_error *runtimes_new(struct collector **collector);
