/* Readings from the kernel's own counters on this machine. */
#pragma once

#include "count/source.h"

/* It holds a struct workload, and so takes over the signals until it is freed. Another thread may
 * read() while one is in wait(). */
MUST_CHECK struct sonde_error *kernel_counts_new(const struct machine *machine,
						 struct count_source **source);
