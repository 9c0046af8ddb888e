#include "share/tracker.h"

#include "base/file.h"
#include "event/parse.h"
#include "os/cgroup.h"

void tracker_stop(struct tracker *tracker)
{
	vec_for_each (target, &tracker->targets)
		share_target_free(target);
	vec_free(&tracker->targets);
	vec_free(&tracker->places);
	vec_free(&tracker->thread_names);
	vec_free(&tracker->totals);
	arena_free(&tracker->strings);
}

static struct sonde_error *add_target(struct tracker *tracker, struct place place,
				      struct share_target **target)
{
	place.cgroup_fd = -1;
	TRY(vec_push(&tracker->places, place));
	TRY(vec_push(&tracker->targets, (struct share_target){ .place = place }));
	*target = vec_last(&tracker->targets);
	return NULL;
}

static struct sonde_error *keep(struct tracker *tracker, const struct buffer *text,
				const char **copy)
{
	TRY(buffer_check(text));
	*copy = arena_strdup(&tracker->strings, buffer_string(text));
	return *copy ? NULL : error_no_memory();
}

static struct sonde_error *add_cgroups(struct tracker *tracker, const struct scope *scope)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct share_target *target;

	TRY(cgroup_find_root(tracker->options.machine, &root));
	vec_for_each (name, &scope->cgroups) {
		TRY(add_target(tracker, (struct place){ -1, -1, -1, *name }, &target));
		TRY(vec_push(&target->scope.cgroups, *name));
		buffer_clear(&path);
		cgroup_path(buffer_string(&root), *name, &path);
		TRY(keep(tracker, &path, &target->cgroup_path));
	}
	return NULL;
}

/* A target for each CPU, or for each thread. */
static struct sonde_error *add_places(struct tracker *tracker, const struct scope *scope)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct share_target *target;

	TRY(scope_expand(scope, tracker->options.machine, 0, THREAD_ON_ANY_CPU, &places));
	vec_for_each (place, &places.list) {
		TRY(add_target(tracker, *place, &target));
		if (place->cpu >= 0) {
			cpu_set_add(&target->scope.cpus, place->cpu);
			continue;
		}
		TRY(vec_push(&target->scope.tids, place->tid));
		buffer_clear(&name);
		error_discard(file_read_attribute(&name, "/proc/%d/comm", place->tid));
		TRY(vec_push(&tracker->thread_names, NULL));
		TRY(keep(tracker, &name, vec_last(&tracker->thread_names)));
	}
	return NULL;
}

/* The leader knows threads by the IDs of the initial namespace. */
static struct sonde_error *check_thread_ids(const struct share_client *client)
{
	uint32_t tid;

	TRY(share_flush(client->flush_fd, -1, &tid));
	if (tid == (uint32_t)gettid())
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "inside a PID namespace, a leader can count only cgroups and CPUs");
}

static struct sonde_error *add_targets(struct tracker *tracker, const struct scope *scope,
				       pid_t pid)
{
	struct share_target *target;

	if (scope->cgroups.count)
		return add_cgroups(tracker, scope);
	if (scope_is_system_wide(scope))
		return add_places(tracker, scope);
	if (tracker->options.per_thread)
		return add_places(tracker, scope);

	TRY(add_target(tracker, (struct place){ pid, pid, -1 }, &target));
	target->is_command = !scope_is_attached(scope);
	if (target->is_command)
		return vec_push(&target->scope.pids, pid);
	TRY(vec_append(&target->scope.pids, scope->pids.items, scope->pids.count));
	return vec_append(&target->scope.tids, scope->tids.items, scope->tids.count);
}

static struct sonde_error *find_columns(struct share_target_context *context)
{
	const struct event *previous = NULL;
	uint32_t column = 0;

	context->columns.count = 0;
	vec_for_each (event, &context->request->events->events) {
		if (!previous || previous->request != event->request)
			TRY(share_client_find(context->client, event, &column));
		TRY(vec_push(&context->columns, column));
		previous = event;
	}
	return NULL;
}

static struct sonde_error *open_targets(struct tracker *tracker)
{
	struct share_target_context *context = &tracker->context;

	if (context->client)
		TRY(find_columns(context));
	vec_for_each (target, &tracker->targets)
		TRY((context->is_held ? share_target_open : share_target_reopen)(target, context));
	return context->client ? share_client_flush(context->client) : NULL;
}

static struct sonde_error *collect(struct tracker *tracker, struct share_target *target)
{
	size_t index = count_layout_index(&tracker->layout, 0, target - tracker->targets.items);

	return share_target_collect(target, &tracker->context, &tracker->totals.items[index]);
}

static void disconnect(struct tracker *tracker)
{
	vec_for_each (target, &tracker->targets)
		share_target_close(target);
	if (tracker->context.client)
		share_client_free(TAKE(tracker->context.client));
}

static struct sonde_error *survive_leader(struct tracker *tracker)
{
	const struct count_request *request = tracker->context.request;
	struct notes *notes = request->notes;

	vec_for_each (target, &tracker->targets)
		TRY(collect(tracker, target));
	disconnect(tracker);
	if (request->inherit && scope_is_attached(request->scope))
		notes_warn(notes,
			   "child processes that ran when the leader ended count only until then");

	struct sonde_error *error = open_targets(tracker);

	tracker->is_blind = error;
	if (!error) {
		notes_warn(notes,
			   "the leader ended, so what ran just then is missing, and the rest was "
			   "counted without sharing");
		return NULL;
	}
	disconnect(tracker);
	notes_demote(notes, error_wrap(error, "the counts are too low: the leader ended, and "
					      "nothing was counted until there was another"));
	return NULL;
}

static void look_for_leader(struct tracker *tracker)
{
	tracker->is_blind = error_discard(share_client_connect(tracker->options.name,
							       &tracker->context.client)) ||
			    error_discard(open_targets(tracker));
	if (tracker->is_blind)
		disconnect(tracker);
}

static struct sonde_error *follow_cgroup(struct tracker *tracker, struct share_target *target)
{
	struct notes *notes = tracker->context.request->notes;

	if (target->own && target->cgroup_path)
		notes_demote(notes, counter_set_follow_cgroups(target->own));
	if (tracker->is_blind || !share_target_is_replaced(target))
		return NULL;
	TRY(collect(tracker, target));
	share_target_close(target);
	notes_warn(notes, "cgroup %s was removed and made again; its first moments may be missing",
		   target->place.cgroup);
	notes_demote(notes, share_target_open(target, &tracker->context));
	return NULL;
}

struct sonde_error *tracker_keep_up(struct tracker *tracker)
{
	const struct share_target_context *context = &tracker->context;

	if (tracker->is_blind)
		look_for_leader(tracker);
	else if (context->client && !share_client_is_alive(context->client))
		TRY(survive_leader(tracker));
	vec_for_each (target, &tracker->targets)
		TRY(follow_cgroup(tracker, target));
	return context->client ? share_client_flush(context->client) : NULL;
}

static struct sonde_error *take_leaders_events(const struct share_target_context *context)
{
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	share_board_list(context->client->board, &names);
	TRY(buffer_check(&names));
	TRY(event_list_parse(&events, context->machine, buffer_string(&names)));
	event_list_free(context->request->events);
	*context->request->events = TAKE(events);
	return NULL;
}

static struct sonde_error *connect_to_leader(struct tracker *tracker, bool takes_all_events)
{
	struct share_target_context *context = &tracker->context;

	TRY(share_client_connect(tracker->options.name, &context->client));
	if (!scope_is_system_wide(context->request->scope))
		TRY(check_thread_ids(context->client));
	return takes_all_events ? take_leaders_events(context) : find_columns(context);
}

struct sonde_error *tracker_connect(struct tracker *tracker, const struct count_request *request,
				    bool takes_all_events)
{
	disconnect(tracker);
	tracker->context.request = request;
	tracker->context.machine = tracker->options.machine;

	struct sonde_error *error = connect_to_leader(tracker, takes_all_events);
	if (!error)
		return NULL;
	disconnect(tracker);
	return sonde_error_code(error) == SONDE_ERROR_USAGE
		       ? error
		       : error_wrap(error, "counted without sharing");
}

struct sonde_error *tracker_start(struct tracker *tracker, const struct count_request *request,
				  pid_t held_pid)
{
	struct share_target_context *context = &tracker->context;

	if (!context->client || !share_client_is_alive(context->client)) {
		struct sonde_error *error = tracker_connect(tracker, request, false);

		if (error && sonde_error_code(error) == SONDE_ERROR_USAGE)
			return error;
		notes_demote(request->notes, error);
	}
	context->request = request;
	tracker->is_blind = false;
	TRY(add_targets(tracker, request->scope, held_pid));
	tracker->layout =
		(struct count_layout){ request->events, tracker->places.items,
				       tracker->places.count, tracker->thread_names.items };
	TRY(cpu_set_online(context->machine, &tracker->layout.online_cpus));
	TRY(vec_resize(&tracker->totals, count_layout_size(&tracker->layout)));

	context->is_held = true;
	TRY(open_targets(tracker));
	context->is_held = false;
	return NULL;
}

static struct sonde_error *warn_of_new_cpus(const struct tracker *tracker)
{
	const struct count_request *request = tracker->context.request;
	const struct scope *scope = request->scope;
	struct cpu_set online = { 0 };

	if (!scope->all_cpus || scope->cgroups.count || cpu_set_count(&scope->cpus))
		return NULL;
	TRY(cpu_set_online(tracker->options.machine, &online));
	cpu_set_for_each (cpu, &online)
		if (!cpu_set_has(&tracker->layout.online_cpus, cpu))
			notes_warn(request->notes, "CPU %d came online, and is not counted", cpu);
	return NULL;
}

struct sonde_error *tracker_read(struct tracker *tracker)
{
	TRY(tracker_keep_up(tracker));
	vec_for_each (target, &tracker->targets)
		TRY(collect(tracker, target));
	return warn_of_new_cpus(tracker);
}

void tracker_free(struct tracker *tracker)
{
	disconnect(tracker);
	tracker_stop(tracker);
	vec_free(&tracker->context.columns);
}
