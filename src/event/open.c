#include "event/open.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "event/fallback.h"
#include "event/machine_local.h"
#include "event/probe.h"
#include "event/refusal.h"
#include "event/syscall.h"
#include "os/rights.h"

/* Descriptors to leave for everything else: the output, binaries, pipes. */
enum {
	SPARE_FILES = 256
};

struct destination {
	const struct place *place;
	int group_fd;
};

static int attempt_at(const struct perf_event_attr *attr, void *context)
{
	const struct destination *destination = context;

	return event_syscall(*attr, destination->place, destination->group_fd);
}

struct user_only_reason event_explain_user_only(void)
{
	struct machine machine = machine_local(NULL);
	struct rights rights = rights_read(&machine);
	struct user_only_reason reason = {
		"only user space is measured, as a security policy demands"
	};

	if (!rights_allow(&rights, PARANOID_KERNEL))
		snprintf(reason.text, sizeof(reason.text),
			 "only user space is measured, because kernel.perf_event_paranoid is "
			 "%" PRId64 "; for the kernel too: %s",
			 rights.paranoid, rights_paranoid_command(&rights, PARANOID_KERNEL));
	return reason;
}

static void become_user_only(struct event *event, struct notes *notes)
{
	bool is_sampled = event->attr.sample_period;

	/*
	 * A count shows by itself that it is not supported. An event that keeps its name is sonde's
	 * own, and has another way to work.
	 */
	if (event_happens_in_kernel(event) && strcmp(event->name, event->user_only_name) != 0)
		notes_weigh(notes, is_sampled,
			    "%s happens in the kernel, and cannot be seen from user space",
			    event->name);
	event->name = event->user_only_name;
	event->forced_user_only = true;
	/* A clock's count has the kernel in it even so. */
	if (notes && !event->explains_user_only && (is_sampled || !event_is_clock(event)))
		notes_warn(notes, "%s", event_explain_user_only().text);
}

/* A kernel that is too old for sonde's own filter still gets the user's. */
static struct sonde_error *set_filters(const struct event *event, int fd)
{
	CLEANUP(buffer_free) struct buffer both = { 0 };

	if (event->filter && event->own_filter)
		buffer_printf(&both, "(%s) && (%s)", event->filter, event->own_filter);
	TRY(buffer_check(&both));
	if (event->own_filter &&
	    ioctl(fd, PERF_EVENT_IOC_SET_FILTER,
		  event->filter ? buffer_string(&both) : event->own_filter) == 0)
		return NULL;
	if (!event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
		return NULL;

	int errnum = errno;
	struct machine machine = machine_local(NULL);

	return refusal_explain_filter(&machine, event, errnum);
}

struct sonde_error *event_open(struct event *event, const struct place *place, int group_fd,
			       struct notes *notes, int *fd)
{
	struct destination destination = { place, group_fd };
	struct perf_event_attr attr = event->attr;

	attr.size = sizeof(attr);

	int result = event->settled ? attempt_at(&attr, &destination)
				    : fallback_open(event, &attr, attempt_at, &destination);
	if (result < 0) {
		struct machine machine = machine_local(NULL);
		struct event refused = *event;

		refused.attr = attr;
		return refusal_explain(&machine, &refused, place, group_fd >= 0, -result);
	}

	CLEANUP(closep) int opened = result;

	TRY(set_filters(event, opened));
	if (attr.exclude_kernel && !event->attr.exclude_kernel)
		become_user_only(event, notes);
	event->attr = attr;
	event->settled = true;
	*fd = take_fd(&opened);
	return NULL;
}

static struct sonde_error *reserve_files(size_t count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || count + SPARE_FILES <= limit.rlim_cur)
		return NULL;
	if (count >= limit.rlim_max)
		return error_new(SONDE_ERROR_LIMIT,
				 "these events need %zu open files, but `ulimit -n` allows at most "
				 "%" PRIu64 "\nmeasure fewer events or threads, or raise it: "
				 "sudo prlimit --pid $$ --nofile=%zu",
				 count, (uint64_t)limit.rlim_max, count + SPARE_FILES);
	limit.rlim_cur = MIN(limit.rlim_max, limit.rlim_cur + count + SPARE_FILES);
	return setrlimit(RLIMIT_NOFILE, &limit) < 0 ? error_os(errno, "cannot raise `ulimit -n`")
						    : NULL;
}

static size_t count_places(const struct event *event, const struct places *places)
{
	size_t count = 0;

	vec_for_each (place, &places->list)
		count += event_runs_on(event, place->cpu);
	return count;
}

struct opening {
	struct event_list *list;
	const struct places *places;
	struct notes *notes;
	struct event_fds *fds;
	/* Whether any descriptor has been opened, and whether any thread turned out to be gone. */
	bool opened, missed;
};

static struct sonde_error *open_everywhere(struct opening *opening, size_t index)
{
	struct event *event = &opening->list->events.items[index];
	struct event_fds *fds = opening->fds;
	bool is_member = event->leader != index;

	if (is_member) {
		event->attr.disabled = event->attr.enable_on_exec = 0;
		event->attr.pinned = event->attr.exclusive = 0;
	}
	for (size_t i = 0; i < fds->place_count; i++) {
		const struct place *place = &opening->places->list.items[i];
		int group_fd = is_member ? event_fd(fds, event->leader, i) : -1;
		int *fd = &fds->fds.items[index * fds->place_count + i];

		if (!event_runs_on(event, place->cpu) || (is_member && group_fd < 0))
			continue;
		TRY(machine_allow_absent(event_open(event, place, group_fd, opening->notes, fd)));
		opening->opened |= *fd >= 0;
		opening->missed |= *fd < 0;
	}
	return NULL;
}

/* Makes the event at @first the leader of itself and of the later members of @leader's group. */
static void hand_over(struct event_list *list, size_t leader, size_t first)
{
	for (size_t i = first; i < list->events.count && list->events.items[i].leader == leader;
	     i++)
		list->events.items[i].leader = first;
}

static struct sonde_error *open_or_split(struct opening *opening, size_t index)
{
	struct event *event = &opening->list->events.items[index];
	struct perf_event_attr as_leader = event->attr;
	struct sonde_error *error = open_everywhere(opening, index);

	if (!error || sonde_error_code(error) != SONDE_ERROR_LIMIT || !event->weak_group ||
	    event->settled || event->leader == index)
		return error;
	sonde_error_free(error);
	event->attr = as_leader;
	hand_over(opening->list, event->leader, index);
	notes_warn(opening->notes, "a group did not fit on the PMU, and was split before %s",
		   event->name);
	return open_everywhere(opening, index);
}

static void skip_unsupported(struct opening *opening, size_t index, struct sonde_error *error)
{
	struct event *event = &opening->list->events.items[index];

	event->unsupported = true;
	hand_over(opening->list, index, index + 1);
	/* That a machine lacks a generic event needs no more words than "not supported". */
	if (event->generic_type == PERF_TYPE_HARDWARE || event->generic_type == PERF_TYPE_HW_CACHE)
		sonde_error_free(error);
	else
		notes_demote(opening->notes, error);
}

static struct sonde_error *define_probes(struct event_list *list, bool sampling_registers,
					 struct event_fds *fds)
{
	vec_for_each (event, &list->events)
		if (event->probe.kind && !!event->attr.sample_regs_intr == sampling_registers)
			TRY_WRAP(probe_define(event, &fds->kprobes, &fds->uprobes),
				 "cannot open %s", event->name);
	return NULL;
}

struct sonde_error *event_list_open(struct event_list *list, const struct places *places,
				    enum when_unsupported policy, struct notes *notes,
				    struct event_fds *fds)
{
	CLEANUP(event_fds_close) struct event_fds opened = { .place_count = places->list.count };
	struct opening opening = { list, places, notes, &opened };
	size_t needed = 0;

	vec_for_each (event, &list->events)
		needed += count_places(event, places);
	TRY(reserve_files(needed));
	TRY(vec_resize(&opened.fds, list->events.count * opened.place_count));
	vec_for_each (fd, &opened.fds)
		*fd = -1;
	/*
	 * Of a function's probes, the newest goes off first. One that samples the return address
	 * must see it before a kretprobe replaces it.
	 */
	TRY(define_probes(list, false, &opened));
	TRY(define_probes(list, true, &opened));

	vec_for_each (event, &list->events) {
		size_t index = event - list->events.items;
		struct sonde_error *error = open_or_split(&opening, index);

		if (error && sonde_error_code(error) == SONDE_ERROR_UNSUPPORTED &&
		    policy == UNSUPPORTED_IS_SKIPPED && !event->settled)
			skip_unsupported(&opening, index, error);
		else
			TRY(error);
		if (event->is_uncore && !count_places(event, places))
			notes_warn(notes,
				   "%s is read through CPU %d, which is not among those chosen",
				   event->name, cpu_set_next(&event->cpus, -1));
	}
	if (opening.missed && !opening.opened)
		return error_new(SONDE_ERROR_NOT_FOUND, "what was to be measured has exited");
	*fds = TAKE(opened);
	return NULL;
}

void event_fds_close(struct event_fds *fds)
{
	/* Members first: closing a leader makes the kernel reschedule each of them on its own. */
	for (size_t i = fds->fds.count; i-- > 0;)
		closep(&fds->fds.items[i]);
	vec_free(&fds->fds);
	dynamic_probes_close(&fds->kprobes);
	dynamic_probes_close(&fds->uprobes);
	fds->place_count = 0;
}
