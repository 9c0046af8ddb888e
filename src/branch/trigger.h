/*
 * Noticing that any thread enters a function, by a breakpoint on each function of that name. They
 * are set as programs start and libraries are loaded, before any of their code has run.
 */
#pragma once

#include "branch/live_code.h"
#include "workload/tracer.h"

struct trigger;

/*
 * The arguments must outlive the trigger. If the tracer's processes are @running already, one of
 * them must have the function; otherwise it is looked for from their next exec on.
 */
MUST_CHECK struct sonde_error *trigger_new(const char *name, struct tracer *tracer,
					   struct live_code *code, bool running,
					   struct trigger **trigger);
void trigger_free(struct trigger *trigger);
DEFINE_CLEANUP(struct trigger, trigger_free)

/* It starts armed. */
MUST_CHECK struct sonde_error *trigger_arm(struct trigger *trigger);
void trigger_disarm(struct trigger *trigger);

/* Takes any stop. With @hit, the thread stands at the function's first instruction. */
MUST_CHECK struct sonde_error *trigger_take(struct trigger *trigger, const struct stop *stop,
					    bool *hit);

/* Lets a thread go on at full speed from any stop that trigger_take() has seen. */
void trigger_resume(const struct stop *stop);

/* Why there has been no hit. */
MAKES_ERROR struct sonde_error *trigger_explain_miss(const struct trigger *trigger);
