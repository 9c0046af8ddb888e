#include "collect/local_source.h"

#include <errno.h>
#include <fcntl.h>

#include "collect/calls.h"
#include "collect/cpu_time.h"
#include "collect/heartbeat.h"
#include "collect/off_cpu.h"
#include "collect/processes.h"
#include "collect/rate_control.h"
#include "collect/runtimes.h"
#include "collect/syscalls.h"
#include "runtime/jit_watch.h"

static struct local_source *local_of(struct record_source *source)
{
	return container_of(source, struct local_source, source);
}

/* The others have events or state of their own for each of the first threads. */
static bool admits_latecomers(const struct plan *plan)
{
	vec_for_each (name, &plan->collectors)
		if (!equal_string(*name, COLLECTOR_RUNTIMES) &&
		    !equal_string(*name, COLLECTOR_PROCESSES) &&
		    !equal_string(*name, COLLECTOR_HEARTBEAT))
			return false;
	return true;
}

static struct sonde_error *local_start(struct record_source *source)
{
	struct local_source *local = local_of(source);

	if (source->jit_sink)
		TRY(jit_watch_new(source->jit_sink, local->given.notes,
				  plan_has_collector(local->given.plan, COLLECTOR_RUNTIMES),
				  local->given.plan->is_background, &local->jit_watch));
	return capture_start(local->capture);
}

static struct sonde_error *local_next(struct record_source *source, struct buffer *records,
				      bool *ended)
{
	struct local_source *local = local_of(source);

	TRY(capture_next(local->capture, records, ended));
	if (local->jit_watch)
		(*ended ? jit_watch_finish : jit_watch_hand_over)(local->jit_watch);
	source->exit_status = capture_result(local->capture)->exit_status;
	return NULL;
}

static void local_stop(struct record_source *source, enum stop_extent extent)
{
	capture_stop(local_of(source)->capture, extent);
}

static struct sonde_error *local_fetch(struct record_source *source,
				       const struct file_request *request, int *fd)
{
	return capture_fetch(local_of(source)->capture, request, fd);
}

static struct sonde_error *watch_mapping(void *context, const struct mmap_record *mapping)
{
	const struct local_source *local = context;

	if (local->given.on_mapping)
		TRY(local->given.on_mapping(local->given.context, mapping));
	return local->jit_watch ? jit_watch_add_mapping(local->jit_watch, mapping) : NULL;
}

static struct sonde_error *watch_fork(void *context, uint32_t parent_pid, uint32_t child_pid)
{
	const struct local_source *local = context;

	return local->jit_watch ? jit_watch_add_fork(local->jit_watch, parent_pid, child_pid)
				: NULL;
}

static struct sonde_error *spawn(struct local_source *local, const struct local_options *options)
{
	struct child_command command = { .argv = options->plan->command };
	CLEANUP(closep) int diverted = -1;

	if (options->divert_output) {
		diverted = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (diverted < 0)
			return error_os(errno, "cannot redirect the command's output");
		command.stdout_fd = diverted;
	}
	return workload_spawn(local->workload, &command);
}

static enum sample_cost planned_cost(const struct plan *plan)
{
	if (plan->is_for_python)
		return SAMPLES_DEAR;
	return plan_has_collector(plan, COLLECTOR_RUNTIMES) ? SAMPLES_MAY_TURN_DEAR : SAMPLES_CHEAP;
}

static struct sonde_error *add_collector(struct local_source *local, const char *name)
{
	static const struct {
		const char *name;
		struct sonde_error *(*make)(struct collector **collector);
	} known[] = {
		{ COLLECTOR_HEARTBEAT, heartbeat_new }, { COLLECTOR_OFF_CPU, off_cpu_new },
		{ COLLECTOR_CPU_TIME, cpu_time_new },   { COLLECTOR_RUNTIMES, runtimes_new },
		{ COLLECTOR_PROCESSES, processes_new }, { COLLECTOR_SYSCALLS, syscalls_new },
	};
	const struct local_options *given = &local->given;
	const struct plan *plan = given->plan;
	struct collector *collector;

	if (text_starts_with(name, PLANNED_SITE_PREFIX) ||
	    text_starts_with(name, PLANNED_VIEW_PREFIX))
		return NULL;
	TRY(vec_reserve(&local->collectors, 1));
	for (size_t i = 0; i < ARRAY_SIZE(calls_collector_names); i++) {
		if (!equal_string(name, calls_collector_names[i]))
			continue;
		TRY(calls_new(&(struct calls_options){ given->machine, i, given->site_finder,
						       &plan->collectors,
						       plan->command ? plan->command[0] : NULL,
						       given->notes, given->call_observer },
			      &collector));
		return vec_push(&local->collectors, collector);
	}
	if (equal_string(name, COLLECTOR_RATE_CONTROL)) {
		TRY(rate_control_new(planned_cost(plan), &collector));
		return vec_push(&local->collectors, collector);
	}
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!equal_string(name, known[i].name))
			continue;
		TRY(known[i].make(&collector));
		return vec_push(&local->collectors, collector);
	}
	return error_new(SONDE_ERROR_UNSUPPORTED, "there is no collector called %s", name);
}

static struct sonde_error *open_capture(struct local_source *local)
{
	const struct local_options *options = &local->given;
	struct plan *plan = options->plan;

	vec_for_each (name, &plan->collectors)
		TRY(add_collector(local, *name));
	if (options->collector)
		TRY(vec_push(&local->collectors, options->collector));

	struct capture_options capture = {
		.events = &plan->events,
		.scope = &plan->scope,
		.machine = options->machine,
		.workload = local->workload,
		.ring_bytes = plan->ring_bytes,
		.duration_ns = plan->duration_ns ? plan->delay_ns + plan->duration_ns : 0,
		.delay_ns = plan->delay_ns,
		.trim_stacks = plan->flatten_stacks,
		.is_background = plan->is_background,
		.admits_latecomers = admits_latecomers(plan),
		.on_mapping = watch_mapping,
		.on_fork = watch_fork,
		.context = local,
		.collectors = local->collectors,
		.notes = options->notes,
	};

	return capture_open(&capture, &local->capture);
}

struct sonde_error *local_source_open(struct local_source *local,
				      const struct local_options *options)
{
	const struct plan *plan = options->plan;

	local->given = *options;
	TRY(workload_new(&local->workload));
	TRY(workload_attach(local->workload, &plan->scope));
	if (plan->command)
		TRY(spawn(local, options));
	TRY(open_capture(local));

	local->source = (struct record_source){
		.meta = capture_meta(local->capture),
		.is_local = true,
		.start = local_start,
		.next = local_next,
		.stop = local_stop,
		.fetch = local_fetch,
	};
	return NULL;
}

void local_source_close(struct local_source *local)
{
	vec_for_each (collector, &local->collectors)
		(*collector)->close(*collector);
	vec_free(&local->collectors);
	capture_closep(&local->capture);
	jit_watch_freep(&local->jit_watch);
	workload_freep(&local->workload);
}
