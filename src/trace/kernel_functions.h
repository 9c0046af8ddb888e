/*
 * Which of the functions to be timed are the kernel's: those written kprobe:NAME, and those that
 * the kernel has and the program lacks.
 */
#pragma once

#include "trace/function_finder.h"

/* Adds those that say so to @plan. */
MUST_CHECK struct sonde_error *kernel_functions_plan_named(struct function_finder *finder,
							   struct plan *plan);

/* Whether any that has not been found could be the kernel's. Only this machine is quick to ask. */
bool kernel_functions_are_possible(const struct function_finder *finder,
				   const struct machine *machine);

/* Once the program has been searched: adds those of the rest that the kernel has. */
MUST_CHECK struct sonde_error *kernel_functions_plan_missing(struct function_finder *finder,
							     const struct machine *machine,
							     struct plan *plan);
