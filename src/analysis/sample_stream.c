#include "analysis/sample_stream.h"

#include "analysis/profile_keys.h"
#include "binary/missing.h"
#include "perfdata/reader.h"
#include "replay/inlining.h"
#include "replay/totals.h"

/*
 * Debug info is cheap to read only for many addresses at once, so samples wait in batches. These
 * are counted in frames, and the first is small so that output starts soon.
 */
enum {
	FIRST_BATCH_FRAMES = 1 << 12,
	BATCH_GROWTH = 8,
	LARGEST_BATCH_FRAMES = 1 << 21,
	/* What a waiting sample costs beyond its frames. */
	SAMPLE_COST_FRAMES = sizeof(struct named_sample) / sizeof(void *),
};

struct known_site {
	struct named_site named;
	struct site site;
	/* As the leaf of a stack, it passes the filter. */
	bool wanted;
};

DEFINE_MAP(known_map, struct quad, struct known_site *, hash_quad, equal_quad)

struct sample_stream {
	struct recording *recording;
	const struct profile_options *options;
	record_observer *observer;
	void *observer_context;
	struct stack_walker *walker;
	struct totals totals;
	struct quality counted;
	u64_vec samples_by_binary;
	uint64_t first_sample_ns;
	bool ended;

	struct known_map known;
	uint32_t site_count;
	VEC(struct known_site *) unnamed;
	struct named_site truncated;
	struct arena arena;
	struct intern_table names;
	struct buffer name;

	/* The batch, whose samples point into @batch_arena. */
	VEC(struct named_sample) samples;
	struct arena batch_arena;
	size_t batch_frames;
	size_t batch_limit;
	size_t delivered;
};

struct sonde_error *sample_stream_new(struct recording *recording,
				      const struct profile_options *options,
				      struct sample_stream **result)
{
	static const struct named_frame truncated = { TRUNCATED_NAME };
	CLEANUP(sample_stream_freep) struct sample_stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return error_no_memory();
	*stream = (struct sample_stream){
		.recording = recording,
		.options = options,
		.first_sample_ns = UINT64_MAX,
		.truncated = { .frames = &truncated, .frame_count = 1 },
		.site_count = 1,
		.batch_limit = FIRST_BATCH_FRAMES,
	};
	TRY(stack_walker_new(recording->meta, recording->notes, &stream->walker));
	missing_hold(recording->binaries);
	*result = TAKE(stream);
	return NULL;
}

void sample_stream_free(struct sample_stream *stream)
{
	stack_walker_freep(&stream->walker);
	totals_free(&stream->totals);
	vec_free(&stream->samples_by_binary);
	known_map_free(&stream->known);
	vec_free(&stream->unnamed);
	arena_free(&stream->arena);
	intern_table_free(&stream->names);
	buffer_free(&stream->name);
	vec_free(&stream->samples);
	arena_free(&stream->batch_arena);
	free(stream);
}

void sample_stream_observe(struct sample_stream *stream, record_observer *observer, void *context)
{
	stream->observer = observer;
	stream->observer_context = context;
}

static struct sonde_error *add_site(struct sample_stream *stream, const struct site *site,
				    const struct stack_address *address, struct known_site **result)
{
	struct known_site *known = arena_alloc(&stream->arena, sizeof(*known));

	if (!known)
		return error_no_memory();
	known->site = *site;
	known->named = (struct named_site){
		.index = stream->site_count++,
		.address = address->address,
		.path = site->binary ? binary_path(site->binary) : site->dso,
		.site = &known->site,
	};
	if (site->symbol)
		known->named.symbol_offset =
			site->address - site->symbol->start + address->is_return;
	*result = known;
	return vec_push(&stream->unnamed, known);
}

static struct sonde_error *find_site(struct sample_stream *stream, const struct task *task,
				     const struct stack_address *address, uint64_t time_ns,
				     struct known_site **known)
{
	const struct space *space = address->in_kernel ? task->kernel_space : task->user_space;
	const struct mapping *mapping = space_find(space, stack_code_address(address));
	bool changes = mapping && mapping->binary &&
		       binary_changes_over_time(mapping->binary, stack_code_address(address));
	const void *owner = changes ? site_locate(task, address, time_ns).symbol : NULL;
	struct quad key = { (uintptr_t)(owner ?: mapping) + address->is_return, address->address };
	struct known_map_entry *entry;

	TRY(known_map_insert(&stream->known, key, &entry, NULL));
	if (!entry->value) {
		struct site site = site_locate(task, address, time_ns);

		TRY(add_site(stream, &site, address, &entry->value));
	}
	*known = entry->value;
	return NULL;
}

static struct sonde_error *add_stack(struct sample_stream *stream, const struct sample *sample,
				     const struct task *task, struct named_sample *named)
{
	const struct stack *stack;

	TRY(stack_walk(stream->walker, sample, task,
		       stream->options->leaf_only ? STACK_LEAF : STACK_WHOLE, &stack));

	size_t count = stack->addresses.count;
	const struct named_site **sites =
		arena_alloc(&stream->batch_arena, (count + 1) * sizeof(*sites));
	if (!sites)
		return error_no_memory();
	for (size_t i = 0; i < count; i++) {
		struct known_site *known;

		TRY(find_site(stream, task, &stack->addresses.items[i], sample->origin.time_ns,
			      &known));
		sites[i] = &known->named;
		if (i == 0 && !site_is_resolved(&known->site)) {
			stream->counted.unresolved_samples++;
			TRY(missing_count(&stream->samples_by_binary, known->site.binary, 1));
		}
	}
	if (stack->truncated && !stream->options->leaf_only)
		sites[count++] = &stream->truncated;
	named->sites = sites;
	named->site_count = count;
	stream->counted.truncated_stacks += stack->truncated;
	stream->batch_frames += count + SAMPLE_COST_FRAMES;
	return NULL;
}

static struct sonde_error *add_branches(struct sample_stream *stream, const struct sample *sample,
					struct named_sample *named)
{
	size_t count = sample_branch_count(sample);

	if (!count || !stream->options->keep_branches)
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

static struct sonde_error *name_thread(struct sample_stream *stream, const struct task *task,
				       const char **comm)
{
	char number[sizeof(":-2147483648")];

	*comm = task->comm ?: replay_first_comm(stream->recording->replay, task->tid);
	if (*comm)
		return NULL;
	snprintf(number, sizeof(number), ":%d", task->tid);
	return intern_string(&stream->names, number, comm);
}

static struct sonde_error *add_sample(struct sample_stream *stream, const struct sample *sample,
				      uint64_t tag)
{
	const struct meta *meta = stream->recording->meta;
	const struct profile_filter *filter = &stream->options->filter;
	const struct origin *origin = &sample->origin;
	struct task task =
		replay_task(stream->recording->replay, origin->pid, origin->tid, MOMENT_LATEST);
	struct named_sample named = { *origin,         NULL,           sample->period,
				      sample->address, sample->weight, .tag = tag };

	stream->first_sample_ns = MIN(stream->first_sample_ns, origin->time_ns);
	TRY(name_thread(stream, &task, &named.comm));
	TRY(add_stack(stream, sample, &task, &named));
	TRY(add_branches(stream, sample, &named));

	bool wanted = filter_accepts_origin(filter, origin, stream->first_sample_ns) &&
		      filter_accepts_name(&filter->comms, named.comm);
	if (!sample->counters.count)
		return wanted ? vec_push(&stream->samples, named) : NULL;
	for (size_t i = 0; i < totals_in_sample(meta, sample); i++) {
		struct increase increase;

		TRY(totals_advance(&stream->totals, meta, sample, i, &increase));
		named.origin.event = increase.event;
		named.period = increase.period;
		if (wanted && increase.period)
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
		if (sample.origin.event == NO_EVENT) {
			stream->counted.stray_samples++;
			return NULL;
		}
		stream->counted.samples++;
		sighting.sample = &sample;
	}
	if (stream->observer)
		TRY_WRAP(stream->observer(stream->observer_context, &sighting), "%s",
			 reader_name(recording->reader));
	return sighting.sample && sighting.wants_names ? add_sample(stream, &sample, sighting.tag)
						       : NULL;
}

/* Adds a frame of the function whose name is in stream->name. */
static struct sonde_error *add_frame(struct sample_stream *stream, struct known_site *known,
				     struct named_frame *frames, const struct source_frame *source)
{
	const struct profile_filter *filter = &stream->options->filter;
	struct named_frame *frame = &frames[known->named.frame_count++];

	TRY(buffer_check(&stream->name));
	TRY(intern_string(&stream->names, buffer_string(&stream->name), &frame->function));
	buffer_clear(&stream->name);
	known->wanted |= filter_accepts_name(&filter->dsos, site_dso(&known->site)) &&
			 filter_accepts_name(&filter->symbols, frame->function);
	if (!source || !source->file)
		return NULL;
	frame->line = source->line;
	return intern_string(&stream->names, source->file, &frame->file);
}

static struct sonde_error *name_site(struct sample_stream *stream, struct known_site *known,
				     struct source_chain chain)
{
	size_t inlined = stream->options->inline_frames && chain.count ? chain.count - 1 : 0;
	struct named_frame *frames = arena_alloc(&stream->arena, (inlined + 1) * sizeof(*frames));

	if (!frames)
		return error_no_memory();
	known->named.frames = frames;
	for (size_t i = 0; i < inlined; i++) {
		if (!chain.frames[i].function)
			continue;
		demangle(chain.frames[i].function, DEMANGLE_NAME, &stream->name);
		TRY(add_frame(stream, known, frames, &chain.frames[i]));
	}
	site_append_name(&known->site, &stream->name);
	return add_frame(stream, known, frames, chain.count ? &chain.frames[inlined] : NULL);
}

static struct sonde_error *name_new_sites(struct sample_stream *stream)
{
	const struct profile_options *options = stream->options;
	CLEANUP(inlining_free) struct inlining inlining = { 0 };
	bool lines = options->detail >= PROFILE_LINES;

	if (options->inline_frames || lines)
		vec_for_each (known, &stream->unnamed)
			TRY(inlining_request(&inlining, &(*known)->site));
	TRY(inlining_resolve(&inlining, lines ? SOURCE_LINES : SOURCE_FUNCTIONS, options->jobs));
	vec_for_each (known, &stream->unnamed)
		TRY(name_site(stream, *known, inlining_find(&inlining, &(*known)->site)));
	stream->unnamed.count = 0;
	return NULL;
}

static struct sonde_error *read_batch(struct sample_stream *stream)
{
	arena_free(&stream->batch_arena);
	stream->samples.count = stream->delivered = stream->batch_frames = 0;
	while (!stream->ended && stream->batch_frames < stream->batch_limit)
		TRY(read_record(stream));
	stream->batch_limit = MIN(stream->batch_limit * BATCH_GROWTH, LARGEST_BATCH_FRAMES);
	return name_new_sites(stream);
}

struct sonde_error *sample_stream_next(struct sample_stream *stream,
				       const struct named_sample **sample)
{
	do {
		while (stream->delivered == stream->samples.count && !stream->ended)
			TRY(read_batch(stream));
		*sample = stream->delivered < stream->samples.count
				  ? &stream->samples.items[stream->delivered++]
				  : NULL;
	} while (*sample && !container_of((*sample)->sites[0], struct known_site, named)->wanted);
	return NULL;
}

struct sonde_error *sample_stream_assess(const struct sample_stream *stream,
					 struct quality *quality)
{
	*quality = stream->counted;
	TRY(missing_report(stream->recording->binaries, &stream->samples_by_binary));
	return quality_assess(quality, stream->recording);
}
