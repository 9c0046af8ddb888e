#include "share/target.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "count/scale.h"

void share_target_close(struct share_target *target)
{
	if (target->watch)
		share_watch_free(TAKE(target->watch));
	if (target->own)
		counter_set_free(TAKE(target->own));
	vec_free(&target->last);
}

void share_target_free(struct share_target *target)
{
	share_target_close(target);
	scope_free(&target->scope);
}

static struct sonde_error *add_children(pid_t pid, pid_t tid, int_vec *pids)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	error_discard(file_read_attribute(&text, "/proc/%d/task/%d/children", pid, tid));
	for (char *next = (char *)buffer_string(&text); *next;) {
		pid_t child = strtol(next, &next, 10);

		if (child <= 0)
			break;
		TRY(vec_push(pids, child));
	}
	return NULL;
}

/* For a command that is under way: makes the scope the processes that are below it now. */
static struct sonde_error *find_descendants(struct share_target *target,
					    const struct machine *machine)
{
	int_vec *pids = &target->scope.pids;

	pids->count = 0;
	TRY(vec_push(pids, target->place.pid));
	for (size_t i = 0; i < pids->count; i++) {
		CLEANUP(places_free) struct places threads = { 0 };
		struct scope process = { .pids = { &pids->items[i], 1 } };

		error_discard(scope_expand(&process, machine, 0, THREAD_ON_ANY_CPU, &threads));
		vec_for_each (thread, &threads.list)
			TRY(add_children(thread->pid, thread->tid, pids));
	}
	return NULL;
}

static struct sonde_error *watch_threads(struct share_target *target,
					 const struct share_target_context *context)
{
	CLEANUP(places_free) struct places threads = { 0 };
	struct share_tree_options options = { .inherit = context->request->inherit,
					      .waits_for_exec =
						      target->is_command && context->is_held };

	TRY(scope_expand(&target->scope, context->machine, 0, THREAD_ON_ANY_CPU, &threads));
	vec_for_each (thread, &threads.list)
		TRY(machine_allow_absent(target->watch
						 ? share_watch_extend(target->watch, thread->tid)
						 : share_watch_tree(context->client, thread->tid,
								    options, &target->watch)));
	return NULL;
}

static struct sonde_error *watch(struct share_target *target,
				 const struct share_target_context *context)
{
	struct stat status;

	if (target->cgroup_path) {
		if (stat(target->cgroup_path, &status) < 0)
			return error_os(errno, "cannot find the cgroup %s at %s",
					target->place.cgroup, target->cgroup_path);
		target->cgroup_id = status.st_ino;
		return share_watch_cgroup(context->client, target->cgroup_id, &target->watch);
	}
	if (target->place.cpu >= 0)
		return share_watch_cpu(context->client, target->place.cpu, &target->watch);

	TRY(watch_threads(target, context));
	/* Again, for threads that were started meanwhile by one that was not yet watched. */
	return target->is_command ? NULL : machine_allow_absent(watch_threads(target, context));
}

static struct sonde_error *open_own(struct share_target *target,
				    const struct share_target_context *context)
{
	static const struct scope command_scope;
	bool waits_for_exec = target->is_command && context->is_held;
	struct counter_set_options options = { .events = context->request->events,
					       .scope = waits_for_exec ? &command_scope
								       : &target->scope,
					       .workload_pid = target->place.pid,
					       .machine = context->machine,
					       .inherit = context->request->inherit };

	/* Counting less than the leader did would pass for a change of pace. */
	vec_for_each (event, &options.events->events)
		event->user_only_name = NULL;
	TRY(counter_set_open(&options, &target->own));
	return counter_set_enable(target->own);
}

struct sonde_error *share_target_open(struct share_target *target,
				      const struct share_target_context *context)
{
	TRY(vec_resize(&target->last, context->request->events->events.count));
	return context->client ? watch(target, context) : open_own(target, context);
}

static void drop_exited(int_vec *ids)
{
	size_t kept = 0;

	vec_for_each (id, ids)
		if (getpgid(*id) >= 0)
			ids->items[kept++] = *id;
	ids->count = kept;
}

struct sonde_error *share_target_reopen(struct share_target *target,
					const struct share_target_context *context)
{
	struct scope *scope = &target->scope;

	if (scope_is_system_wide(scope))
		return machine_allow_absent(share_target_open(target, context));
	/* One task that exits meanwhile makes opening fail for all. */
	for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
		if (target->is_command && context->request->inherit)
			TRY(find_descendants(target, context->machine));
		drop_exited(&scope->pids);
		drop_exited(&scope->tids);
		if (!scope_is_attached(scope))
			return NULL;

		struct sonde_error *error = share_target_open(target, context);
		if (!error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND)
			return error;
		sonde_error_free(error);
		share_target_close(target);
	}
	return error_new(SONDE_ERROR_OTHER, "the tasks exited before they could be counted again");
}

static void collect_watch(struct share_target *target, const struct share_target_context *context,
			  struct sonde_reading *totals)
{
	const struct event_list *list = context->request->events;
	struct sonde_reading readings[SHARE_EVENT_LIMIT];
	const struct event *credited = NULL;

	share_watch_read(target->watch, readings);
	for (size_t i = 0; i < list->events.count; i++) {
		const struct event *event = &list->events.items[i];

		/* The leader has added the core types up, so only one sibling gets the sum. */
		if (!event_runs_on(event, target->place.cpu) ||
		    (credited && credited->request == event->request))
			continue;
		credited = event;
		reading_add(&totals[i], reading_advance(&target->last.items[i],
							readings[context->columns.items[i]]));
	}
	if (share_watch_lost_tasks(target->watch))
		notes_warn(context->request->notes,
			   "some tasks were not counted, because the leader had no room for them");
}

static struct sonde_error *collect_own(struct share_target *target, struct sonde_reading *totals)
{
	const struct count_layout *layout = counter_set_layout(target->own);
	const struct sonde_reading *readings;

	TRY(counter_set_read(target->own, &readings));
	for (size_t i = 0; i < target->last.count; i++) {
		struct sonde_reading sum = { 0 };

		for (size_t place = 0; place < layout->place_count; place++)
			reading_add(&sum, readings[count_layout_index(layout, i, place)]);
		reading_add(&totals[i], reading_advance(&target->last.items[i], sum));
	}
	return NULL;
}

struct sonde_error *share_target_collect(struct share_target *target,
					 const struct share_target_context *context,
					 struct sonde_reading *totals)
{
	if (target->watch)
		collect_watch(target, context, totals);
	return target->own ? collect_own(target, totals) : NULL;
}

bool share_target_is_replaced(const struct share_target *target)
{
	struct stat status;

	return target->cgroup_path && !target->own && stat(target->cgroup_path, &status) == 0 &&
	       status.st_ino != target->cgroup_id;
}
