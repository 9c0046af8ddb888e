#include "share/source.h"

#include "base/clock.h"
#include "base/file.h"
#include "event/cgroup.h"
#include "event/parse.h"
#include "share/target.h"
#include "workload/workload.h"

/* How often to flush, which bounds what a leader's death can cost, and to look for new cgroups. */
#define UPKEEP_NS (100 * NS_PER_MS)

struct shared_source {
	struct count_source source;
	struct shared_source_options options;
	struct workload *workload;
	/* The tasks of -p and -t are watched from the first run on. */
	bool watches_tasks;
	struct target_context context;

	/* The rest belongs to the current run. There is a place and a thread name for each target.
	 */
	VEC(struct target) targets;
	VEC(struct place) places;
	string_vec thread_names;
	struct arena strings;
	struct count_layout layout;
	VEC(struct sonde_reading) totals;
	/* Nothing is being counted, until a leader appears. */
	bool is_blind;
	uint64_t start_ns;
};

static struct shared_source *shared_of(struct count_source *source)
{
	return container_of(source, struct shared_source, source);
}

static void end_run(struct shared_source *shared)
{
	vec_for_each (target, &shared->targets)
		target_free(target);
	vec_free(&shared->targets);
	vec_free(&shared->places);
	vec_free(&shared->thread_names);
	vec_free(&shared->totals);
	arena_free(&shared->strings);
}

static struct sonde_error *add_target(struct shared_source *shared, struct place place,
				      struct target **target)
{
	place.cgroup_fd = -1;
	TRY(vec_push(&shared->places, place));
	TRY(vec_push(&shared->targets, (struct target){ .place = place }));
	*target = vec_last(&shared->targets);
	return NULL;
}

static struct sonde_error *keep(struct shared_source *shared, const struct buffer *text,
				const char **copy)
{
	TRY(buffer_check(text));
	*copy = arena_strdup(&shared->strings, buffer_string(text));
	return *copy ? NULL : error_no_memory();
}

static struct sonde_error *add_cgroups(struct shared_source *shared, const struct scope *scope)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct target *target;

	TRY(cgroup_find_root(shared->options.machine, &root));
	vec_for_each (name, &scope->cgroups) {
		TRY(add_target(shared, (struct place){ -1, -1, -1, *name }, &target));
		TRY(vec_push(&target->scope.cgroups, *name));
		buffer_clear(&path);
		cgroup_path(buffer_string(&root), *name, &path);
		TRY(keep(shared, &path, &target->cgroup_path));
	}
	return NULL;
}

/* A target for each CPU, or for each thread. */
static struct sonde_error *add_places(struct shared_source *shared, const struct scope *scope)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct target *target;

	TRY(scope_expand(scope, shared->options.machine, 0, THREAD_ON_ANY_CPU, &places));
	vec_for_each (place, &places.list) {
		TRY(add_target(shared, *place, &target));
		if (place->cpu >= 0) {
			cpu_set_add(&target->scope.cpus, place->cpu);
			continue;
		}
		TRY(vec_push(&target->scope.tids, place->tid));
		buffer_clear(&name);
		error_discard(file_read_attribute(&name, "/proc/%d/comm", place->tid));
		TRY(vec_push(&shared->thread_names, NULL));
		TRY(keep(shared, &name, vec_last(&shared->thread_names)));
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

static struct sonde_error *add_targets(struct shared_source *shared, const struct scope *scope)
{
	pid_t pid = workload_pid(shared->workload);
	struct target *target;

	if (scope->cgroups.count)
		return add_cgroups(shared, scope);
	if (scope_is_system_wide(scope))
		return add_places(shared, scope);
	if (shared->options.per_thread)
		return add_places(shared, scope);

	TRY(add_target(shared, (struct place){ pid, pid, -1 }, &target));
	target->is_command = !scope_is_attached(scope);
	if (target->is_command)
		return vec_push(&target->scope.pids, pid);
	TRY(vec_append(&target->scope.pids, scope->pids.items, scope->pids.count));
	return vec_append(&target->scope.tids, scope->tids.items, scope->tids.count);
}

static struct sonde_error *find_columns(struct target_context *context)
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

static struct sonde_error *open_targets(struct shared_source *shared)
{
	struct target_context *context = &shared->context;

	if (context->client)
		TRY(find_columns(context));
	vec_for_each (target, &shared->targets)
		TRY((context->is_held ? target_open : target_reopen)(target, context));
	return context->client ? share_client_flush(context->client) : NULL;
}

static struct sonde_error *collect(struct shared_source *shared, struct target *target)
{
	size_t index = count_layout_index(&shared->layout, 0, target - shared->targets.items);

	return target_collect(target, &shared->context, &shared->totals.items[index]);
}

static void disconnect(struct shared_source *shared)
{
	vec_for_each (target, &shared->targets)
		target_close(target);
	if (shared->context.client)
		share_client_free(TAKE(shared->context.client));
}

static struct sonde_error *survive_leader(struct shared_source *shared)
{
	const struct count_request *request = shared->context.request;
	struct notes *notes = request->notes;

	vec_for_each (target, &shared->targets)
		TRY(collect(shared, target));
	disconnect(shared);
	if (request->inherit && scope_is_attached(request->scope))
		notes_warn(notes,
			   "child processes that ran when the leader ended count only until then");

	struct sonde_error *error = open_targets(shared);

	shared->is_blind = error;
	if (!error) {
		notes_warn(notes, "the leader ended, so up to 0.1 s is missing, and the rest was "
				  "counted without sharing");
		return NULL;
	}
	disconnect(shared);
	notes_demote(notes, error_wrap(error, "the counts are too low: the leader ended, and "
					      "nothing was counted until there was another"));
	return NULL;
}

static void look_for_leader(struct shared_source *shared)
{
	shared->is_blind = error_discard(share_client_connect(shared->options.name,
							      &shared->context.client)) ||
			   error_discard(open_targets(shared));
	if (shared->is_blind)
		disconnect(shared);
}

static struct sonde_error *follow_cgroup(struct shared_source *shared, struct target *target)
{
	struct notes *notes = shared->context.request->notes;

	if (target->own && target->cgroup_path)
		notes_demote(notes, counter_set_follow_cgroups(target->own));
	if (shared->is_blind || !target_is_replaced(target))
		return NULL;
	TRY(collect(shared, target));
	target_close(target);
	notes_warn(notes, "cgroup %s was removed and made again; its first moments may be missing",
		   target->place.cgroup);
	notes_demote(notes, target_open(target, &shared->context));
	return NULL;
}

static struct sonde_error *keep_up(struct shared_source *shared)
{
	const struct target_context *context = &shared->context;

	if (shared->is_blind)
		look_for_leader(shared);
	else if (context->client && !share_client_is_alive(context->client))
		TRY(survive_leader(shared));
	vec_for_each (target, &shared->targets)
		TRY(follow_cgroup(shared, target));
	return context->client ? share_client_flush(context->client) : NULL;
}

static struct sonde_error *shared_start(struct count_source *source,
					const struct count_request *request,
					const struct count_layout **layout)
{
	struct shared_source *shared = shared_of(source);
	struct target_context *context = &shared->context;

	context->request = request;
	/* For a repeat after the leader has ended. */
	if (!context->client || !share_client_is_alive(context->client)) {
		disconnect(shared);
		shared->is_blind = false;
		if (error_discard(share_client_connect(shared->options.name, &context->client)))
			notes_warn(request->notes,
				   "the leader ended, so later runs were counted without sharing");
	}
	context->is_held = true;
	if (request->command)
		TRY(workload_spawn(shared->workload,
				   &(struct child_command){ .argv = request->command }));
	if (!shared->watches_tasks)
		TRY(workload_attach(shared->workload, request->scope));
	shared->watches_tasks = true;
	TRY(add_targets(shared, request->scope));

	shared->layout = (struct count_layout){ request->events, shared->places.items,
						shared->places.count, shared->thread_names.items };
	*layout = &shared->layout;
	TRY(cpu_set_online(context->machine, &shared->layout.online_cpus));
	TRY(vec_resize(&shared->totals, count_layout_size(*layout)));
	TRY(open_targets(shared));

	shared->start_ns = clock_monotonic_ns();
	context->is_held = false;
	return workload_release(shared->workload);
}

static struct sonde_error *shared_wait(struct count_source *source, uint64_t until_ns, bool *over)
{
	struct shared_source *shared = shared_of(source);
	uint64_t deadline_ns = shared->start_ns + MIN(until_ns, NO_DEADLINE - shared->start_ns);

	for (;;) {
		const struct share_client *client = shared->context.client;
		uint64_t upkeep_ns = clock_monotonic_ns() + UPKEEP_NS;

		TRY(workload_wait_or_input(shared->workload, client ? client->socket_fd : -1,
					   MIN(deadline_ns, upkeep_ns), over));
		if (*over || clock_monotonic_ns() >= deadline_ns)
			return NULL;
		TRY(keep_up(shared));
	}
}

static struct sonde_error *warn_of_new_cpus(const struct shared_source *shared)
{
	const struct count_request *request = shared->context.request;
	const struct scope *scope = request->scope;
	struct cpu_set online = { 0 };

	if (!scope->all_cpus || scope->cgroups.count || cpu_set_count(&scope->cpus))
		return NULL;
	TRY(cpu_set_online(shared->options.machine, &online));
	cpu_set_for_each (cpu, &online)
		if (!cpu_set_has(&shared->layout.online_cpus, cpu))
			notes_warn(request->notes, "CPU %d came online, and is not counted", cpu);
	return NULL;
}

static struct sonde_error *shared_read(struct count_source *source, bool last,
				       struct count_snapshot *snapshot)
{
	struct shared_source *shared = shared_of(source);

	TRY(keep_up(shared));
	snapshot->elapsed_ns = clock_monotonic_ns() - shared->start_ns;
	snapshot->readings = shared->totals.items;
	vec_for_each (target, &shared->targets)
		TRY(collect(shared, target));
	return last ? warn_of_new_cpus(shared) : NULL;
}

static struct sonde_error *shared_finish(struct count_source *source, struct count_outcome *outcome)
{
	struct shared_source *shared = shared_of(source);

	end_run(shared);
	TRY(workload_finish(shared->workload, &outcome->command));
	outcome->interrupted = workload_stop_signal(shared->workload) != 0;
	return NULL;
}

static void shared_free(struct count_source *source)
{
	struct shared_source *shared = shared_of(source);

	disconnect(shared);
	end_run(shared);
	vec_free(&shared->context.columns);
	if (shared->workload)
		workload_free(shared->workload);
	free(shared);
}

static struct sonde_error *take_leaders_events(const struct target_context *context)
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

struct sonde_error *shared_source_new(const struct shared_source_options *options,
				      const struct count_request *request,
				      struct count_source **source)
{
	struct shared_source *shared = malloc(sizeof(*shared));

	if (!shared)
		return error_no_memory();
	*shared = (struct shared_source){
		.source = { shared_start, shared_wait, shared_read, shared_finish, NULL,
			    shared_free },
		.options = *options,
		.context = { .request = request, .machine = options->machine },
	};

	CLEANUP(count_source_freep) struct count_source *made = &shared->source;
	struct target_context *context = &shared->context;

	TRY(share_client_connect(options->name, &context->client));
	if (!scope_is_system_wide(request->scope))
		TRY(check_thread_ids(context->client));
	TRY(workload_new(&shared->workload));
	TRY(options->takes_leaders_events ? take_leaders_events(context) : find_columns(context));
	*source = TAKE(made);
	return NULL;
}
