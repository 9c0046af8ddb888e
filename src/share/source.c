#include "share/source.h"

#include "base/clock.h"
#include "workload/workload.h"

/* How often to flush, which bounds what a leader's death can cost, and to look for new cgroups. */
#define UPKEEP_NS (100 * NS_PER_MS)

struct shared_source {
	struct count_source source;
	struct tracker tracker;
	struct workload *workload;
	/* The tasks of -p and -t are watched from the first run on. */
	bool watches_tasks;
	uint64_t start_ns;
};

static struct shared_source *shared_of(struct count_source *source)
{
	return container_of(source, struct shared_source, source);
}

static struct sonde_error *shared_start(struct count_source *source,
					const struct count_request *request,
					const struct count_layout **layout)
{
	struct shared_source *shared = shared_of(source);

	if (request->command)
		TRY(workload_spawn(shared->workload,
				   &(struct child_command){ .argv = request->command }));
	if (!shared->watches_tasks)
		TRY(workload_attach(shared->workload, request->scope));
	shared->watches_tasks = true;
	TRY(tracker_start(&shared->tracker, request, workload_pid(shared->workload)));
	*layout = &shared->tracker.layout;
	shared->start_ns = clock_monotonic_ns();
	return workload_release(shared->workload);
}

static struct sonde_error *shared_wait(struct count_source *source, uint64_t until_ns, bool *over)
{
	struct shared_source *shared = shared_of(source);
	uint64_t deadline_ns = shared->start_ns + MIN(until_ns, NO_DEADLINE - shared->start_ns);

	for (;;) {
		const struct share_client *client = shared->tracker.context.client;
		uint64_t upkeep_ns = clock_monotonic_ns() + UPKEEP_NS;

		TRY(workload_wait_or_input(shared->workload, client ? client->socket_fd : -1,
					   MIN(deadline_ns, upkeep_ns), over));
		if (*over || clock_monotonic_ns() >= deadline_ns)
			return NULL;
		TRY(tracker_keep_up(&shared->tracker));
	}
}

static struct sonde_error *shared_read(struct count_source *source, bool last UNUSED,
				       struct count_snapshot *snapshot)
{
	struct shared_source *shared = shared_of(source);

	snapshot->elapsed_ns = clock_monotonic_ns() - shared->start_ns;
	snapshot->readings = shared->tracker.totals.items;
	return tracker_read(&shared->tracker);
}

static struct sonde_error *shared_finish(struct count_source *source, struct count_outcome *outcome)
{
	struct shared_source *shared = shared_of(source);

	tracker_stop(&shared->tracker);
	TRY(workload_finish(shared->workload, &outcome->command));
	outcome->interrupted = workload_stop_signal(shared->workload) != 0;
	return NULL;
}

static void shared_free(struct count_source *source)
{
	struct shared_source *shared = shared_of(source);

	tracker_free(&shared->tracker);
	if (shared->workload)
		workload_free(shared->workload);
	free(shared);
}

struct sonde_error *shared_source_new(const struct tracker_options *options,
				      const struct count_request *request, bool takes_all_events,
				      struct count_source **source)
{
	struct shared_source *shared = malloc(sizeof(*shared));

	if (!shared)
		return error_no_memory();
	*shared = (struct shared_source){
		.source = { shared_start, shared_wait, shared_read, shared_finish, NULL,
			    shared_free },
		.tracker.options = *options,
	};

	CLEANUP(count_source_freep) struct count_source *made = &shared->source;

	TRY(tracker_connect(&shared->tracker, request, takes_all_events));
	TRY(workload_new(&shared->workload));
	*source = TAKE(made);
	return NULL;
}
