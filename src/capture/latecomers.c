#include "capture/latecomers.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "capture/running.h"

struct sonde_error *latecomers_begin(struct latecomers *latecomers,
				     const struct capture_options *options, struct sampler *sampler,
				     const struct meta *meta)
{
	*latecomers = (struct latecomers){ options, sampler, meta };
	return app_watch_begin(&latecomers->watch, options->machine, options->scope->app,
			       &options->scope->pids);
}

void latecomers_free(struct latecomers *latecomers)
{
	app_watch_free(&latecomers->watch);
	index_map_free(&latecomers->event_of_id);
	vec_free(&latecomers->relabelled);
}

/* These would need more than a second opening: new tracepoints, rings, or ids within samples. */
static bool can_open_again(const struct latecomers *latecomers)
{
	vec_for_each (event, &latecomers->options->events->events)
		if (event->probe.kind || event->has_aux_area ||
		    (event->attr.sample_type & PERF_SAMPLE_READ))
			return false;
	return latecomers->options->admits_latecomers;
}

static struct sonde_error *note_ids(struct latecomers *latecomers, const struct event_fds *fds)
{
	for (size_t i = 0; latecomers->meta->events.count > 1 && i < fds->fds.count; i++) {
		uint64_t id;

		if (fds->fds.items[i] < 0)
			continue;
		if (ioctl(fds->fds.items[i], PERF_EVENT_IOC_ID, &id) < 0)
			return error_os(errno, "cannot read the id of an event");
		TRY(index_map_set(&latecomers->event_of_id, id, i / fds->place_count));
	}
	return NULL;
}

static struct sonde_error *sample(struct latecomers *latecomers, const struct scope *scope)
{
	const struct capture_options *options = latecomers->options;
	struct sampler *sampler = latecomers->sampler;

	if (!can_open_again(latecomers))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "this kind of recording keeps to those that it began with\n"
				 "measure again, now that it is running");
	TRY(sampler_add_tasks(sampler, &(struct sampler_options){ .scope = scope,
								  .machine = options->machine,
								  .notes = options->notes }));
	TRY(note_ids(latecomers, &vec_last(&sampler->added)->fds));
	TRY(sampler_enable_added(sampler));
	return workload_attach(options->workload, scope);
}

struct sonde_error *latecomers_admit(struct latecomers *latecomers, const struct builder *builder)
{
	const struct capture_options *options = latecomers->options;
	CLEANUP(scope_free)
	struct scope scope = { .pids_were_found = true,
			       .outlasts_tasks = options->scope->outlasts_tasks };
	bool with_data = false;

	TRY(app_watch_look(&latecomers->watch, &scope.pids));
	if (!scope.pids.count)
		return NULL;

	struct sonde_error *failure = sample(latecomers, &scope);
	bool has_failed = failure;

	app_watch_tell(&latecomers->watch, failure, options->notes);
	if (has_failed)
		return NULL;
	vec_for_each (event, &latecomers->meta->events)
		with_data |= event->attr.mmap_data;
	vec_for_each (pid, &scope.pids) {
		notes_demote(options->notes,
			     running_describe_process(builder, *pid, with_data, options->notes));
		vec_for_each (collector, &options->collectors)
			if ((*collector)->admit)
				(*collector)->admit(*collector, *pid);
	}
	return buffer_check(builder->out);
}

/* Where there are several events, the id is a sample's first word, and another record's last. */
struct sonde_error *latecomers_relabel(struct latecomers *latecomers, struct record *record)
{
	size_t word_count = record->size_bytes / sizeof(uint64_t);
	size_t position = record->type == PERF_RECORD_SAMPLE ? 1 : word_count - 1;
	uint64_t id;

	if (!latecomers->event_of_id.count || word_count < 2)
		return NULL;
	memcpy(&id, record->bytes + position * sizeof(id), sizeof(id));

	const uint32_t *event = index_map_find(&latecomers->event_of_id, id);
	const u64_vec *known_ids = event ? &latecomers->meta->events.items[*event].ids : NULL;

	if (!known_ids || !known_ids->count)
		return NULL;
	TRY(vec_resize(&latecomers->relabelled, word_count));
	memcpy(latecomers->relabelled.items, record->bytes, word_count * sizeof(id));
	latecomers->relabelled.items[position] = known_ids->items[0];
	record->bytes = (const uint8_t *)latecomers->relabelled.items;
	return NULL;
}
