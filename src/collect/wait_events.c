#include "collect/wait_events.h"

#include "event/parse.h"
#include "os/rights.h"
#include "perfdata/wall_clock.h"

enum {
	/* Only the inner frames of a waker are kept. */
	WAKER_COPY_BYTES = 8 << 10
};

/* Null if the machine lacks it. */
static struct event *add_tracepoint(struct event_list *events, const struct machine *machine,
				    const char *name)
{
	struct perf_event_attr attr = events->events.items[1].attr;

	if (error_discard(event_list_parse(events, machine, name)))
		return NULL;

	struct event *event = vec_last(&events->events);

	attr.type = event->attr.type;
	attr.config = event->attr.config;
	event->attr = attr;
	return event;
}

/* A security policy may refuse what the user's rights allow. */
static bool is_accepted(const struct machine *machine, const struct event *event)
{
	int errnum;

	return !error_discard(machine_probe(machine, event->attr, &errnum)) && !errnum;
}

struct sonde_error *wait_events_add(struct event_list *events, const struct machine *machine)
{
	struct rights rights = rights_read(machine);

	vec_for_each (event, &events->events)
		event->attr.sample_type |= PERF_SAMPLE_RAW;
	if (events->events.items[0].attr.exclude_kernel ||
	    !rights_allow(&rights, PARANOID_RAW_TRACEPOINTS))
		return NULL;
	/* Running out of memory must not pass for a missing tracepoint. */
	TRY(vec_reserve(&events->events, 2));

	struct event *event = add_tracepoint(events, machine, WAIT_WAKER_EVENT);

	if (!event)
		return NULL;
	if (!is_accepted(machine, event)) {
		events->events.count--;
		events->request_count--;
		return NULL;
	}
	event->attr.sample_stack_user = MIN(event->attr.sample_stack_user, WAKER_COPY_BYTES);
	event = add_tracepoint(events, machine, LOCK_BEGIN_EVENT);
	if (!event)
		return NULL;
	/* The switch that follows has the stack. */
	event->attr.sample_type &=
		~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	event->attr.sample_regs_user = event->attr.sample_stack_user = 0;
	return NULL;
}
