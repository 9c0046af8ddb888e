/* The public API of <sonde/shared.h>. */
#include <limits.h>
#include <sonde/shared.h>

#include "base/options.h"
#include "count/scale.h"
#include "count/siblings.h"
#include "event/machine_local.h"
#include "event/parse.h"
#include "share/tracker.h"

struct sonde_shared {
	struct machine machine;
	struct event_list events;
	struct scope scope;
	struct notes notes;
	struct buffer warnings;
	struct count_request request;
	struct tracker tracker;
};

void sonde_shared_close(struct sonde_shared *counters)
{
	if (!counters)
		return;
	tracker_free(&counters->tracker);
	buffer_free(&counters->warnings);
	notes_free(&counters->notes);
	scope_free(&counters->scope);
	event_list_free(&counters->events);
	free(counters);
}

DEFINE_CLEANUP(struct sonde_shared, sonde_shared_close)

static void keep_warning(void *warnings, const char *message)
{
	buffer_printf(warnings, "%s\n", message);
}

static struct sonde_error *choose_scope(struct scope *scope,
					const struct sonde_shared_options *options)
{
	if (options->pid < 0 || options->pid > INT_MAX)
		return error_new(SONDE_ERROR_USAGE, "%lld is not a process ID",
				 (long long)options->pid);
	if (options->pid && options->cgroup)
		return error_new(SONDE_ERROR_USAGE, "the options give both a process and a cgroup");
	if (options->pid)
		return vec_push(&scope->pids, options->pid);
	scope->all_cpus = true;
	if (!options->cgroup)
		return NULL;

	const char *cgroup = arena_strdup(&scope->arena, options->cgroup);
	return cgroup ? vec_push(&scope->cgroups, cgroup) : error_no_memory();
}

static struct sonde_error *start(struct sonde_shared *counters, const char *events,
				 const struct sonde_shared_options *options)
{
	struct tracker_options *tracking = &counters->tracker.options;

	TRY(choose_scope(&counters->scope, options));
	TRY(event_list_parse(&counters->events, &counters->machine, events));
	tracking->machine = &counters->machine;
	if (options->leader &&
	    !(tracking->name = arena_strdup(&counters->scope.arena, options->leader)))
		return error_no_memory();
	TRY(tracker_start(&counters->tracker, &counters->request, 0));
	vec_for_each (event, &counters->events.events)
		if (event->unsupported)
			return error_new(SONDE_ERROR_UNSUPPORTED, "this machine cannot count %s",
					 event->name);
	return buffer_check(&counters->warnings);
}

struct sonde_error *sonde_shared_open(const char *events,
				      const struct sonde_shared_options *options,
				      struct sonde_shared **counters)
{
	struct sonde_shared_options known = { 0 };

	*counters = NULL;
	TRY(options_copy(&known, sizeof(known), options));

	CLEANUP(sonde_shared_closep) struct sonde_shared *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct sonde_shared){
		.machine = machine_local(NULL),
		.notes = NOTES_INIT,
		.request = { .events = &made->events,
			     .scope = &made->scope,
			     .inherit = true,
			     .notes = &made->notes },
	};
	made->notes.on_warning = keep_warning;
	made->notes.context = &made->warnings;
	TRY(start(made, events ?: "", &known));
	*counters = TAKE(made);
	return NULL;
}

struct sonde_error *sonde_shared_read(struct sonde_shared *counters, struct sonde_reading *readings)
{
	const struct tracker *tracker = &counters->tracker;
	const struct event_list *list = &counters->events;

	TRY(tracker_read(&counters->tracker));
	for (size_t request = 0; request < list->request_count; request++) {
		readings[request] = (struct sonde_reading){ 0 };
		for (size_t place = 0; place < tracker->layout.place_count; place++) {
			const struct sonde_reading *totals =
				&tracker->totals
					 .items[count_layout_index(&tracker->layout, 0, place)];

			reading_add(&readings[request], reading_of_request(list, totals, request));
		}
	}
	return buffer_check(&counters->warnings);
}

const char *sonde_shared_warnings(const struct sonde_shared *counters)
{
	return buffer_string(&counters->warnings);
}
