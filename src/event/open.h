/*
 * Opening events on the machine that this runs on.
 *
 * Until an event has been opened once, its attribute gives way to what the kernel can do: features
 * that an older kernel lacks are dropped (build_id, PERF_FORMAT_LOST, cgroup, ksymbol, bpf_event,
 * namespaces...), and kernel time is left out if only user space may be measured. So read the
 * attribute and the name after opening. Whatever changes the meaning of a result is put in @notes.
 */
#pragma once

#include "base/notes.h"
#include "event/dynamic.h"
#include "event/event.h"
#include "event/scope.h"

/*
 * Opens one close-on-exec descriptor. @group_fd is -1 for a leader. The error explains the refusal
 * and gives the remedy. Its code is UNSUPPORTED if the machine lacks the event, and NOT_FOUND if
 * the thread has exited. Probes are for event_list_open().
 */
MUST_CHECK struct sonde_error *event_open(struct event *event, const struct place *place,
					  int group_fd, struct notes *notes, int *fd);

/* The descriptors of a list of events at a list of places. A zeroed one is empty. */
struct event_fds {
	int_vec fds;
	size_t place_count;
	/* The tracepoints that were defined for them. */
	struct dynamic_probes kprobes, uprobes;
};

/* -1 if the event is unsupported or does not run on that CPU, or if the thread had exited. */
static inline int event_fd(const struct event_fds *fds, size_t event_index, size_t place_index)
{
	return fds->fds.items[event_index * fds->place_count + place_index];
}

enum when_unsupported {
	UNSUPPORTED_FAILS,
	/* The event is marked. If it led a group, the next member becomes the leader. */
	UNSUPPORTED_IS_SKIPPED,
};

/*
 * Opens every event at every place, in its group. Raises the soft limit on open files as far as
 * needed, so start the workload first. It is an error if every thread has exited.
 *
 * Give all members of a group the disabled and enable_on_exec bits that its leader should have:
 * they are cleared for those that end up as members, which then start and stop with the leader.
 */
MUST_CHECK struct sonde_error *event_list_open(struct event_list *list, const struct places *places,
					       enum when_unsupported policy, struct notes *notes,
					       struct event_fds *fds);

void event_fds_close(struct event_fds *fds);

struct user_only_reason {
	char text[256];
};

/* Why this machine keeps the kernel from being measured, and the remedy. */
struct user_only_reason event_explain_user_only(void);
