/*
 * Events as the kernel takes them. event/parse.h makes a list of them from names, and event/open.h
 * opens it. They are plain data, so that one machine can make them and another can open them.
 */
#pragma once

#include "base/text.h"
#include "os/cpu_set.h"

enum call_graph_method {
	/* Copies of the stack, which the recorder unwinds into plain call chains. */
	CALL_GRAPH_AUTO,
	CALL_GRAPH_FP,
	/* Copies of the stack, which stay in the file. */
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
	CALL_GRAPH_NONE,
};

struct call_graph_choice {
	enum call_graph_method method;
	/* How much of the stack is copied, in whole words. 0 for the default. */
	uint32_t stack_bytes;
	/* With frame pointers, the most frames. 0 for the kernel's limit. */
	uint16_t depth;
};

enum event_probe_kind {
	EVENT_NO_PROBE,
	EVENT_KPROBE,
	EVENT_KRETPROBE,
	EVENT_UPROBE,
	EVENT_USDT,
	EVENT_PROBE_KINDS
};

/* What a tracepoint is to be made from when the event is opened. See event/probe.h. */
struct event_probe {
	enum event_probe_kind kind;
	/* As event/dynamic.h takes them. */
	const char *sites;
	/* The program or library, which is null for the kernel. */
	const char *path;
	uint64_t inode;
};

struct event {
	/* As typed, or as a name= term gives it. */
	const char *name;
	/*
	 * What @name becomes if the kernel allows only user space to be measured: "cycles:u". Null
	 * if the user chose the privilege levels, which then stand.
	 */
	const char *user_only_name;
	/*
	 * Says what to count, with its modifiers. A period= or freq= term leaves sample_period
	 * non-zero, and should outrank -c and -F. The rest (disabled, inherit, read_format,
	 * sample_type...) is for the caller to fill in before opening.
	 */
	struct perf_event_attr attr;

	/* The index of its group's leader, which is its own outside a group. Members follow it. */
	size_t leader;
	/*
	 * Which of the user's events this is, counted from 0. On a machine with several core types,
	 * one name gives an event for each type, and these siblings share the number and the name.
	 */
	size_t request;
	/*
	 * PERF_TYPE_HARDWARE, _HW_CACHE or _SOFTWARE and its config, if a generic name was used.
	 * @attr may spell that otherwise for one core type. For other events, as in @attr.
	 */
	uint32_t generic_type;
	uint64_t generic_config;

	/* The PMU's name in sysfs. Null when the kernel picks it. */
	const char *pmu;
	/* Where the event can be opened. Empty means anywhere. */
	struct cpu_set cpus;
	/* It runs only on the core type of @pmu, so time on other cores is not multiplexing. */
	bool on_one_core_type;
	/* Its PMU serves a whole package or device, and cannot follow a thread. */
	bool is_uncore;
	/* Its PMU would list it if it had it, and does not. So a count of 0 means nothing. */
	bool is_unlisted;

	/* A count times @scale is a quantity in @unit. These are 1 and "" for most events. */
	double scale;
	const char *unit;

	/* The P modifier: opening lowers attr.precise_ip until the kernel accepts it. */
	bool precise_max;
	/* The S modifier: its samples should carry the counts of its group. */
	bool sample_read;
	/* The W modifier: if it does not fit in its group, it leads a new one. */
	bool weak_group;
	/*
	 * It has an AUX area, which the kernel wants mapped through the event that owns the ring.
	 */
	bool has_aux_area;
	/* Nobody asked for its frequency, so that may be adapted. */
	bool has_default_rate;
	/* Nobody asked for so large a copy of the stack, so it may give way to a small ring. */
	bool may_shrink_copy;
	/* What its terms say of stacks, which outranks --call-graph. The method counts if this is
	 * set. */
	bool has_call_graph;
	struct call_graph_choice call_graph;
	/* The caller will say so itself if only user space can be measured. */
	bool explains_user_only;

	struct event_probe probe;
	/* For the kernel to apply: the user's, and the one that leaves sonde out. May be null. */
	const char *filter, *own_filter;

	/* Set by opening: @attr has been accepted once, and will not change any more. */
	bool settled;
	/* Set by opening: kernel time is left out, although the user did not ask for that. */
	bool forced_user_only;
	/* Set by event_list_open(): this machine lacks the event. */
	bool unsupported;
};

typedef VEC(struct event) event_vec;

/* A zeroed list is empty and ready. */
struct event_list {
	VEC(struct event) events;
	/* One more than the highest @request. */
	size_t request_count;
	/* Holds the strings. */
	struct arena arena;
};

static inline void event_list_free(struct event_list *list)
{
	vec_free(&list->events);
	arena_free(&list->arena);
	list->request_count = 0;
}

/*
 * The first of @event's siblings among the @count at @events, or null. They need not lie together,
 * as a group is repeated for each core type.
 */
static inline const struct event *event_find_sibling(const struct event *event,
						     const struct event *events, size_t count)
{
	for (const struct event *other = events; other < events + count; other++)
		if (other != event && other->request == event->request)
			return other;
	return NULL;
}

/* Siblings run on different CPUs, so in a sum of what one CPU does, only the first counts. */
static inline bool event_is_first_sibling(const struct event_list *list, const struct event *event)
{
	return !event_find_sibling(event, list->events.items, event - list->events.items);
}

/* Whether @event can be opened on @cpu, where -1 stands for wherever a thread runs. */
static inline bool event_runs_on(const struct event *event, int cpu)
{
	return cpu < 0 || cpu_set_has(&event->cpus, cpu) || cpu_set_next(&event->cpus, -1) < 0;
}

static inline bool event_is_clock(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Whether leaving the kernel out hides @event. System calls are reported as of user space. */
static inline bool event_happens_in_kernel(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		       attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		       attr->config == PERF_COUNT_SW_CGROUP_SWITCHES;
	return attr->type == PERF_TYPE_TRACEPOINT && !event->probe.path &&
	       !text_starts_with(event->name, "syscalls:");
}
