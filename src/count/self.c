#include "count/self.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/text.h"
#include "count/counter_set.h"
#include "count/register.h"
#include "event/machine_local.h"
#include "event/parse.h"
#include "event/slots.h"

struct self_counter {
	/* -1 if the machine lacks the event. */
	int fd;
	/* Null if it is always read by system call. */
	counter_page *page;
};

struct self_counters {
	struct machine machine;
	struct scope scope;
	struct event_list events;
	struct counter_set *set;
	VEC(struct self_counter) list;

	pthread_t owner;
	/* A page that fork wipes, for a child inherits none of the counters' pages. May be null. */
	bool *has_pages;
	enum sonde_read_path path;
};

static bool pages_are_mapped(const struct self_counters *counters)
{
	return counters->has_pages && *counters->has_pages;
}

void self_counters_free(struct self_counters *counters)
{
	vec_for_each (counter, &counters->list)
		if (counter->page && pages_are_mapped(counters))
			munmap((void *)counter->page, getpagesize());
	if (counters->has_pages)
		munmap(counters->has_pages, getpagesize());
	if (counters->set)
		counter_set_free(counters->set);
	vec_free(&counters->list);
	event_list_free(&counters->events);
	free(counters);
}

/* With several core types, a thread could move to one that traps the read while it is under way. */
bool event_has_register(const struct event *event)
{
	uint32_t type = event->attr.type;

	if (event->on_one_core_type)
		return false;
	/* The register holds fractions, and the kernel resets it along with slots. */
	if (attr_may_be_slots_share(&event->attr) || attr_may_be_slots(&event->attr))
		return false;
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW ||
	       (event->pmu && text_starts_with(event->pmu, "armv"));
}

static struct sonde_error *ask_for_registers(struct self_counters *counters)
{
	struct machine_identity identity;

	TRY(counters->machine.identify(&counters->machine, &identity));
	if (strcmp(identity.architecture, "aarch64") == 0)
		vec_for_each (event, &counters->events.events)
			if (event_has_register(event))
				event->attr.config1 |= ARM_PMU_USER_ACCESS;
	return NULL;
}

/* Whatever fails here leaves the system call, which gives the same numbers. */
static void map_pages(struct self_counters *counters)
{
	void *marker = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (marker == MAP_FAILED)
		return;
	counters->has_pages = marker;
	if (madvise(marker, getpagesize(), MADV_WIPEONFORK) < 0)
		return;
	for (size_t i = 0; i < counters->list.count; i++) {
		struct self_counter *counter = &counters->list.items[i];

		if (counter->fd < 0 || !event_has_register(&counters->events.events.items[i]))
			continue;
		void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, counter->fd, 0);
		counter->page = page == MAP_FAILED ? NULL : page;
		*counters->has_pages |= counter->page != NULL;
	}
}

struct sonde_error *self_counters_open(const char *events, struct self_options options,
				       struct self_counters **counters)
{
	CLEANUP(self_counters_freep) struct self_counters *made = calloc(1, sizeof(*made));
	bool use_registers = !options.inherit && !options.syscall_only;

	if (!made)
		return error_no_memory();
	made->machine = machine_local(NULL);
	made->owner = pthread_self();
	made->path = SONDE_READ_SYSCALL;
	TRY(event_list_parse(&made->events, &made->machine, events));
	if (use_registers)
		TRY(ask_for_registers(made));

	struct counter_set_options set_options = { .events = &made->events,
						   .scope = &made->scope,
						   .machine = &made->machine,
						   .inherit = options.inherit };
	TRY(counter_set_open(&set_options, &made->set));
	for (size_t i = 0; i < made->events.events.count; i++)
		TRY(vec_push(&made->list,
			     (struct self_counter){ .fd = counter_set_fd(made->set, i, 0) }));
	/* Starting a counter fills in its page, so the mapping comes first. */
	if (use_registers)
		map_pages(made);
	TRY(counter_set_enable(made->set));
	*counters = TAKE(made);
	return NULL;
}

const struct count_layout *self_counters_layout(const struct self_counters *counters)
{
	return counter_set_layout(counters->set);
}

struct sonde_error *self_counters_read(struct self_counters *counters,
				       struct sonde_reading *readings)
{
	bool is_owner =
		pages_are_mapped(counters) && pthread_equal(counters->owner, pthread_self());

	counters->path = is_owner ? SONDE_READ_REGISTER : SONDE_READ_SYSCALL;
	for (size_t i = 0; i < counters->list.count; i++) {
		const struct self_counter *counter = &counters->list.items[i];
		bool evicted = false;

		if (is_owner && counter->page && counter_page_read(counter->page, &readings[i]))
			continue;
		readings[i] = (struct sonde_reading){ 0 };
		if (counter->fd < 0)
			continue;
		counters->path = SONDE_READ_SYSCALL;
		TRY(counter_read(counter->fd, &readings[i], &evicted));
		if (evicted)
			return error_new(SONDE_ERROR_LIMIT,
					 "%s is pinned and found no free counter",
					 counters->events.events.items[i].name);
	}
	return NULL;
}

enum sonde_read_path self_counters_path(const struct self_counters *counters)
{
	return counters->path;
}
