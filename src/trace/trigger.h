/*
 * Stopping any traced thread that enters a function, by a breakpoint in each function of that name.
 * They are set as programs start and libraries are loaded, before any of their code has run.
 */
#pragma once

#include "trace/entry_finder.h"
#include "workload/tracer.h"

struct trigger {
	struct entry_finder *finder;
	struct tracer *tracer;
	bool is_armed;
};

/*
 * The arguments must outlive the trigger, which starts armed. If the tracer's processes are
 * @running already, one of them must have the function; otherwise it is looked for from their next
 * exec on.
 */
MUST_CHECK struct sonde_error *trigger_start(struct trigger *trigger, struct entry_finder *finder,
					     struct tracer *tracer, bool running);

MUST_CHECK struct sonde_error *trigger_arm(struct trigger *trigger);
void trigger_disarm(struct trigger *trigger);

/* Takes any stop. With @hit, the thread stands at the function's first instruction. */
MUST_CHECK struct sonde_error *trigger_take(struct trigger *trigger, const struct stop *stop,
					    bool *hit);

/* Lets a thread go on at full speed from any stop that trigger_take() has seen. */
void trigger_resume(const struct stop *stop);
