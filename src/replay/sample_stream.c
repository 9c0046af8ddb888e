#include "replay/sample_stream.h"

#include "binary/missing.h"
#include "perfdata/file/reader.h"
#include "replay/resolver.h"
#include "replay/survey.h"

/*
 * Samples wait in batches for their sites to be named. These are counted in frames, and the first
 * is small so that output starts soon.
 */
enum {
	FIRST_BATCH_FRAMES = 1 << 12,
	BATCH_GROWTH = 8,
	LARGEST_BATCH_FRAMES = 1 << 21,
	/* What a waiting sample costs beyond its frames. */
	SAMPLE_COST_FRAMES = sizeof(struct named_sample) / sizeof(void *),
	PATHS = 256,
};

/* The callers on a thread's last stack, from its root. Its next mostly starts the same way. */
struct path {
	const struct space *user_space, *kernel_space;
	VEC(struct path_step) steps;
};

struct path_step {
	struct stack_address address;
	const struct named_site *site;
};

struct sample_stream {
	struct recording *recording;
	record_observer *observer;
	void *observer_context;
	struct resolver resolver;
	struct namer namer;
	uint64_t first_sample_ns;
	bool ended, keeps_refused;
	/* Null until a sample comes before its thread's name. */
	struct recording *ahead;

	/* By the resolver's index. Those from @named_count on have no names yet. */
	VEC(struct named_site *) sites;
	size_t named_count;
	struct intern_table names;
	/* By tid, and so shared by some threads. */
	struct path paths[PATHS];

	/* The batch, whose samples point into @batch_arena. */
	VEC(struct named_sample) samples;
	struct arena batch_arena;
	size_t batch_frames;
	size_t batch_limit;
	size_t delivered;
	VEC(const struct named_site *) shown_sites;
};

struct sonde_error *sample_stream_new(struct recording *recording,
				      const struct sample_options *options,
				      struct sample_stream **result)
{
	CLEANUP(sample_stream_freep) struct sample_stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return error_no_memory();
	*stream = (struct sample_stream){
		.recording = recording,
		.resolver.keeps_recorded_addresses = true,
		.namer = { recording, options, &stream->names },
		.first_sample_ns = UINT64_MAX,
		.batch_limit = FIRST_BATCH_FRAMES,
	};
	TRY(resolver_init(&stream->resolver, recording, options));
	TRY(survey_place_percentages(recording, &stream->resolver.filter));
	missing_hold(recording->binaries);
	*result = TAKE(stream);
	return NULL;
}

void sample_stream_free(struct sample_stream *stream)
{
	resolver_free(&stream->resolver);
	namer_free(&stream->namer);
	recording_close(stream->ahead);
	vec_free(&stream->sites);
	intern_table_free(&stream->names);
	for (size_t i = 0; i < PATHS; i++)
		vec_free(&stream->paths[i].steps);
	vec_free(&stream->samples);
	vec_free(&stream->shown_sites);
	arena_free(&stream->batch_arena);
	free(stream);
}

void sample_stream_keep_refused(struct sample_stream *stream)
{
	stream->keeps_refused = true;
}

size_t sample_stream_labels(const struct sample_stream *stream, const struct label_key **keys)
{
	*keys = stream->resolver.labeller.keys.items;
	return stream->resolver.labeller.kept_count;
}

void sample_stream_observe(struct sample_stream *stream, record_observer *observer, void *context)
{
	stream->observer = observer;
	stream->observer_context = context;
}

/* The resolver's sites move as they grow in number, so each gets a lasting copy. */
static struct sonde_error *copy_new_sites(struct sample_stream *stream)
{
	while (stream->sites.count < stream->resolver.sites.count) {
		const struct site *site = &stream->resolver.sites.items[stream->sites.count];
		struct named_site *named = arena_alloc(&stream->names.arena, sizeof(*named));

		if (!named)
			return error_no_memory();
		*named = (struct named_site){ stream->sites.count, *site };
		if (named->index != TRUNCATED_SITE)
			named->path = site->binary ? binary_path(site->binary) : site->dso;
		TRY(vec_push(&stream->sites, named));
		TRY(namer_request(&stream->namer, site));
	}
	return NULL;
}

/* Gives the stack's outermost callers their @sites, as far as they are on @path, and cuts that. */
static void follow_path(struct path *path, const struct resolved_sample *resolved,
			const struct named_site **sites)
{
	const struct stack_address *addresses = resolved->stack->addresses.items;
	const struct path_step *steps = path->steps.items;
	size_t root = resolved->stack->addresses.count - 1;
	size_t limit = MIN(root, path->steps.count), shared = 0;

	if (path->user_space != resolved->task.user_space ||
	    path->kernel_space != resolved->task.kernel_space)
		limit = 0;
	for (; shared < limit; shared++) {
		const struct stack_address *a = &steps[shared].address,
					   *b = &addresses[root - shared];

		if (a->address != b->address || a->in_kernel != b->in_kernel ||
		    a->is_return != b->is_return)
			break;
		sites[root - shared] = steps[shared].site;
	}
	path->user_space = resolved->task.user_space;
	path->kernel_space = resolved->task.kernel_space;
	path->steps.count = shared;
}

static struct sonde_error *add_stack(struct sample_stream *stream,
				     const struct resolved_sample *resolved,
				     struct named_sample *named)
{
	const struct stack *stack = resolved->stack;
	size_t count = stack->addresses.count;
	const struct named_site **sites =
		arena_alloc(&stream->batch_arena, (count + 1) * sizeof(*sites));
	struct path *path = &stream->paths[(uint32_t)resolved->task.tid % PATHS];
	uint32_t site = resolved->leaf_site;
	bool lasting = false;

	if (!sites)
		return error_no_memory();
	follow_path(path, resolved, sites);

	size_t new_count = count - path->steps.count, first_lasting = 0;

	for (size_t i = 0; i < new_count; i++) {
		if (i)
			TRY(resolver_find_site(&stream->resolver, &resolved->task,
					       &stack->addresses.items[i], named->origin.time_ns,
					       &site, &lasting));
		if (unlikely(site >= stream->sites.count))
			TRY(copy_new_sites(stream));
		sites[i] = stream->sites.items[site];
		if (!lasting)
			first_lasting = i + 1;
	}
	for (size_t i = new_count; i-- > first_lasting;)
		TRY(vec_push(&path->steps,
			     (struct path_step){ stack->addresses.items[i], sites[i] }));
	if (stack->truncated && !stream->resolver.skips_callers)
		sites[count++] = stream->sites.items[TRUNCATED_SITE];
	named->sites = sites;
	named->site_count = count;
	stream->batch_frames += count + SAMPLE_COST_FRAMES;
	return NULL;
}

static struct sonde_error *add_branches(struct sample_stream *stream, const struct sample *sample,
					struct named_sample *named)
{
	size_t count = sample_branch_count(sample);

	if (!count || !stream->resolver.options->keep_branches)
		return NULL;

	struct sample_branch *branches =
		arena_alloc(&stream->batch_arena, count * sizeof(*branches));
	if (!branches)
		return error_no_memory();
	for (size_t i = 0; i < count; i++)
		branches[i] = sample_branch(sample, i);
	named->branches = branches;
	named->branch_count = count;
	stream->batch_frames += count;
	return NULL;
}

static struct sonde_error *add_payload(struct sample_stream *stream, const struct sample *sample,
				       struct named_sample *named)
{
	size_t size_bytes = cursor_left(&sample->raw);

	if (!size_bytes || !stream->resolver.options->keep_payloads)
		return NULL;

	struct cursor *payload = arena_alloc(&stream->batch_arena, sizeof(*payload) + size_bytes);

	if (!payload)
		return error_no_memory();
	*payload = cursor_over(memcpy(payload + 1, sample->raw.next, size_bytes), size_bytes);
	payload->swap = sample->raw.swap;
	named->payload = payload;
	stream->batch_frames += size_bytes / sizeof(*named->sites);
	return NULL;
}

static struct sonde_error *add_sample(struct sample_stream *stream, const struct sample *sample,
				      uint64_t tag)
{
	const struct labeller *labeller = &stream->resolver.labeller;
	struct resolved_sample resolved;

	stream->first_sample_ns = MIN(stream->first_sample_ns, sample->origin.time_ns);
	TRY(resolver_resolve(&stream->resolver, sample, MOMENT_LATEST, stream->first_sample_ns,
			     false, &resolved));
	if (!resolved.weight_count)
		return NULL;

	struct named_sample named = {
		.origin = sample->origin,
		.task = resolved.task,
		.cpu_mode = sample->cpu_mode,
		.data_address = sample->address,
		.data_source = sample->data_source,
		.weight = sample->weight,
		.labels =
			labeller->keys.count ? labeller->sets.items[resolved.labels].values : NULL,
		.tag = tag,
	};

	TRY(add_stack(stream, &resolved, &named));
	TRY(add_branches(stream, sample, &named));
	TRY(add_payload(stream, sample, &named));

	const struct cursor *payload = named.payload;

	for (size_t i = 0; i < resolved.weight_count; i++) {
		named.origin.event = resolved.weights[i].event;
		/* The rest of a group has only its count in the leader's sample. */
		named.payload = named.origin.event == sample->origin.event ? payload : NULL;
		named.period = resolved.weights[i].period;
		TRY(vec_push(&stream->samples, named));
	}
	return NULL;
}

static struct sonde_error *read_record(struct sample_stream *stream)
{
	struct recording *recording = stream->recording;
	struct record record;
	struct sample sample;
	struct sighting sighting = { &record, .wants_names = !stream->observer };

	TRY(recording_next(recording, &record));
	stream->ended = !record.bytes;
	if (stream->ended)
		return NULL;
	if (record.type == PERF_RECORD_SAMPLE) {
		TRY_WRAP(record_decode_sample(recording->meta, &record, &sample), "%s",
			 reader_name(recording->reader));
		if (!resolver_admit(&stream->resolver, &sample))
			return NULL;
		sighting.sample = &sample;
	}
	if (stream->observer)
		TRY_WRAP(stream->observer(stream->observer_context, &sighting), "%s",
			 reader_name(recording->reader));
	stream->batch_frames += sighting.held_bytes / sizeof(void *);
	return sighting.sample && sighting.wants_names ? add_sample(stream, &sample, sighting.tag)
						       : NULL;
}

static struct sonde_error *name_new_sites(struct sample_stream *stream)
{
	TRY(namer_read_sources(&stream->namer));
	for (; stream->named_count < stream->sites.count; stream->named_count++) {
		struct named_site *named = stream->sites.items[stream->named_count];
		struct site_names *names = &named->names;

		TRY(namer_name_site(&stream->namer, &named->site, names));
		names->frames = arena_copy(&stream->names.arena, names->frames,
					   names->frame_count * sizeof(*names->frames));
		if (!names->frames)
			return error_no_memory();
	}
	return NULL;
}

/* Only debug info is worth a large batch, which does not stay in the CPU's cache. */
static size_t batch_limit(const struct sample_stream *stream)
{
	return stream->namer.requested.binaries.count ? stream->batch_limit : FIRST_BATCH_FRAMES;
}

FLATTEN static struct sonde_error *read_batch(struct sample_stream *stream)
{
	arena_free(&stream->batch_arena);
	stream->samples.count = stream->delivered = stream->batch_frames = 0;
	while (!stream->ended && stream->batch_frames < batch_limit(stream))
		TRY(read_record(stream));
	if (stream->batch_frames >= stream->batch_limit)
		stream->batch_limit = MIN(stream->batch_limit * BATCH_GROWTH, LARGEST_BATCH_FRAMES);
	return name_new_sites(stream);
}

/* A name may come any time after a thread's samples. A pipe has told only of those so far. */
static struct sonde_error *name_thread(struct sample_stream *stream, struct task *task,
				       bool *is_wanted)
{
	const struct recording *recording = stream->recording;

	if (!task->comm && task->tid > 0 && !stream->ended && !stream->ahead &&
	    !replay_first_comm(recording->replay, task->tid) &&
	    reader_can_rewind(recording->reader))
		TRY(survey_ahead(recording, &stream->ahead));
	return namer_name_thread(&stream->namer, (stream->ahead ?: recording)->replay, task->tid,
				 &task->comm, is_wanted);
}

/* Samples that have read a group share their list of sites, so what is left of it is a new one. */
static struct sonde_error *filter_stack(struct sample_stream *stream, struct named_sample *sample)
{
	uint32_t marks = 0;

	for (size_t i = 0; i < sample->site_count; i++)
		marks |= sample->sites[i]->names.marks;
	if (!namer_accepts_stack(&stream->namer, marks))
		sample->site_count = 0;
	stream->shown_sites.count = 0;
	for (size_t i = 0; i < sample->site_count; i++)
		if (stack_shows_site(marks, sample->sites[i]->names.marks))
			TRY(vec_push(&stream->shown_sites, sample->sites[i]));
	sample->sites = stream->shown_sites.items;
	sample->site_count = stream->shown_sites.count;
	return NULL;
}

struct sonde_error *sample_stream_next(struct sample_stream *stream,
				       const struct named_sample **result)
{
	for (*result = NULL;;) {
		while (stream->delivered == stream->samples.count && !stream->ended)
			TRY(read_batch(stream));
		if (stream->delivered == stream->samples.count)
			return NULL;

		struct named_sample *sample = &stream->samples.items[stream->delivered++];
		const struct named_site *leaf = sample->sites[0];
		bool is_wanted;

		TRY(name_thread(stream, &sample->task, &is_wanted));
		if (unlikely(stack_filter_is_active(&stream->resolver.filter.stacks)))
			TRY(filter_stack(stream, sample));
		if (!sample->site_count)
			is_wanted &= stream->keeps_refused &&
				     leaf->site.type.marker != MARKER_NOT_SAMPLED;
		if (is_wanted && leaf->names.is_wanted) {
			*result = sample;
			return sample->site_count ? namer_count(&stream->namer, &leaf->site, 1)
						  : NULL;
		}
	}
}

struct sonde_error *sample_stream_assess(const struct sample_stream *stream,
					 struct quality *quality)
{
	quality_add(quality, &stream->resolver.quality);
	return namer_assess(&stream->namer, quality);
}
