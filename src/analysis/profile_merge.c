#include "analysis/profile_merge.h"

#include <inttypes.h>

#include "analysis/profile_keys.h"
#include "arch/arch.h"
#include "binary/missing.h"
#include "replay/inlining.h"

#define FILTERED_OUT UINT32_MAX

static uint64_t hash_frame(struct profile_frame frame)
{
	return hash_combine(hash_u64(pair_key(frame.function, frame.line)), frame.address);
}

static bool equal_frame(struct profile_frame a, struct profile_frame b)
{
	return a.function == b.function && a.inlined == b.inlined && a.binary == b.binary &&
	       a.address == b.address && a.symbol == b.symbol && a.file == b.file &&
	       a.line == b.line;
}

DEFINE_MAP(frame_map, struct profile_frame, uint32_t, hash_frame, equal_frame)

/* A site's frames within merger.site_frames, outermost first. Empty until first needed. */
struct frame_run {
	uint32_t first;
	uint32_t count;
};

/* What the indexes of one tally have become in the profile. */
struct translation {
	const struct tally_tables *tables;
	VEC(struct frame_run) sites;
	/* 0 until first needed. */
	u32_vec nodes;
	u32_vec entries;
};

struct merger {
	const struct recording *recording;
	const struct profile_options *options;
	struct profile *profile;
	struct inlining inlining;
	VEC(struct translation) translations;

	u32_vec site_frames;
	struct quad_map function_index;
	struct frame_map frame_index;
	struct index_map node_index;
	struct task_map task_index;
	struct entry_map entry_index;
	struct intern_table access_index;
	struct quad_map branch_index;

	struct buffer name;
	u32_vec pending_nodes;
};

static void merger_free(struct merger *merger)
{
	inlining_free(&merger->inlining);
	vec_for_each (translation, &merger->translations) {
		vec_free(&translation->sites);
		vec_free(&translation->nodes);
		vec_free(&translation->entries);
	}
	vec_free(&merger->translations);
	vec_free(&merger->site_frames);
	quad_map_free(&merger->function_index);
	frame_map_free(&merger->frame_index);
	index_map_free(&merger->node_index);
	task_map_free(&merger->task_index);
	entry_map_free(&merger->entry_index);
	intern_table_free(&merger->access_index);
	quad_map_free(&merger->branch_index);
	buffer_free(&merger->name);
	vec_free(&merger->pending_nodes);
}

/* Appends to site_frames a frame at @site, of the function whose name is in merger->name. */
static struct sonde_error *add_frame(struct merger *merger, const struct site *site, bool inlined,
				     const struct source_frame *source)
{
	struct profile *profile = merger->profile;
	struct profile_function function = { .in_kernel = site->in_kernel,
					     .resolved = inlined || site_is_resolved(site) };
	struct profile_frame frame = { .inlined = inlined, .binary = site->binary };
	uint32_t index;

	TRY(buffer_check(&merger->name));
	TRY(intern_string(&profile->names, buffer_string(&merger->name), &function.name));
	TRY(intern_string(&profile->names, site_dso(site), &function.dso));
	buffer_clear(&merger->name);

	/* Unknown code in the kernel is not the same as unknown code in a process. */
	struct quad key = { (uintptr_t)function.name,
			    (uintptr_t)function.dso + function.in_kernel };
	TRY_INDEX(quad_map, &merger->function_index, key, &profile->functions, &frame.function,
		  function);
	if (merger->options->detail >= PROFILE_LEAF_ADDRESSES) {
		frame.address = site->address;
		frame.symbol = site->symbol;
	}
	if (source && source->file && merger->options->detail >= PROFILE_LINES) {
		TRY(intern_string(&profile->names, source->file, &frame.file));
		frame.line = source->line;
	}
	TRY_INDEX(frame_map, &merger->frame_index, frame, &profile->frames, &index, frame);
	return vec_push(&merger->site_frames, index);
}

static struct sonde_error *add_site_frames(struct merger *merger, const struct site *site)
{
	struct source_chain chain = inlining_find(&merger->inlining, site);
	/* Without inlined frames, the function gets the innermost line, as addr2line gives it. */
	size_t level = merger->options->inline_frames && chain.count ? chain.count - 1 : 0;

	site_append_name(site, &merger->name);
	TRY(add_frame(merger, site, false, chain.count ? &chain.frames[level] : NULL));
	while (level--) {
		if (!chain.frames[level].function)
			continue;
		demangle(chain.frames[level].function, DEMANGLE_NAME, &merger->name);
		TRY(add_frame(merger, site, true, &chain.frames[level]));
	}
	return NULL;
}

static struct sonde_error *translate_site(struct merger *merger, struct translation *translation,
					  uint32_t index, struct frame_run *frames)
{
	struct frame_run *run = &translation->sites.items[index];
	const struct site *site = &translation->tables->sites.items[index];

	if (!run->count) {
		run->first = merger->site_frames.count;
		if (index == TRUNCATED_SITE) {
			buffer_append_string(&merger->name, TRUNCATED_NAME);
			TRY(add_frame(merger, &(struct site){ .dso = TRUNCATED_NAME }, false,
				      NULL));
		} else {
			TRY(add_site_frames(merger, site));
		}
		run->count = merger->site_frames.count - run->first;
	}
	*frames = *run;
	return NULL;
}

static struct sonde_error *translate_node(struct merger *merger, struct translation *translation,
					  uint32_t index, uint32_t *node)
{
	const struct profile_node *nodes = translation->tables->nodes.items;
	u32_vec *pending = &merger->pending_nodes;

	for (; index && !translation->nodes.items[index]; index = nodes[index].parent)
		TRY(vec_push(pending, index));
	*node = translation->nodes.items[index];
	while (pending->count) {
		struct frame_run run;

		index = pending->items[--pending->count];
		TRY(translate_site(merger, translation, nodes[index].frame, &run));
		for (uint32_t i = 0; i < run.count; i++) {
			struct profile_node child = { *node,
						      merger->site_frames.items[run.first + i] };

			TRY_INDEX(index_map, &merger->node_index,
				  pair_key(child.parent, child.frame), &merger->profile->nodes,
				  node, child);
		}
		translation->nodes.items[index] = *node;
	}
	return NULL;
}

/* Yields FILTERED_OUT for a command that is not wanted. */
static struct sonde_error *translate_task(struct merger *merger,
					  const struct translation *translation, uint32_t *index)
{
	struct profile_task task = translation->tables->tasks.items[*index];
	char number[16];

	if (!task.comm)
		task.comm = replay_first_comm(merger->recording->replay, task.tid);
	if (!task.comm) {
		snprintf(number, sizeof(number), ":%" PRId32, task.tid);
		task.comm = number;
	}
	*index = FILTERED_OUT;
	if (!filter_accepts_name(&merger->options->filter.comms, task.comm))
		return NULL;
	TRY(intern_string(&merger->profile->names, task.comm, &task.comm));
	TRY_INDEX(task_map, &merger->task_index, task, &merger->profile->tasks, index, task);
	return NULL;
}

static struct sonde_error *translate_access(struct merger *merger,
					    const struct translation *translation, uint32_t *index)
{
	const struct tally_access *source = &translation->tables->accesses.items[*index];
	struct profile *profile = merger->profile;
	struct profile_access access;

	for (enum source_aspect aspect = 0; aspect < SOURCE_ASPECTS; aspect++)
		TRY(intern_string(&profile->names,
				  data_source_describe(source->data_source, aspect).text,
				  &access.aspects[aspect]));
	if (source->symbol)
		symbol_demangle(source->symbol, DEMANGLE_NAME, &merger->name);
	else if (source->address)
		buffer_printf(&merger->name, "0x%" PRIx64, source->address);
	else
		buffer_append_string(&merger->name, UNKNOWN_NAME);
	TRY(buffer_check(&merger->name));
	TRY(intern_string(&profile->names, buffer_string(&merger->name), &access.symbol));
	buffer_clear(&merger->name);
	TRY(intern_string(&profile->names, source->dso ?: UNKNOWN_NAME, &access.dso));
	TRY(intern_bytes(&merger->access_index, (const char *)&access, sizeof(access), index));
	return *index == profile->accesses.count ? vec_push(&profile->accesses, access) : NULL;
}

/* A symbol filter matches the function at a site, or any that was inlined there. */
static bool accepts_site(const struct merger *merger, struct frame_run run)
{
	const struct profile_filter *filter = &merger->options->filter;

	for (uint32_t i = 0; i < run.count; i++) {
		uint32_t frame = merger->site_frames.items[run.first + i];
		const struct profile_function *function =
			&merger->profile->functions
				 .items[merger->profile->frames.items[frame].function];

		if (filter_accepts_name(&filter->dsos, function->dso) &&
		    filter_accepts_name(&filter->symbols, function->name))
			return true;
	}
	return false;
}

static struct sonde_error *merge_entry(struct merger *merger, struct translation *translation,
				       size_t index)
{
	const struct tally_entry *source = &translation->tables->entries.items[index];
	uint32_t *merged = &translation->entries.items[index];
	struct profile *profile = merger->profile;
	struct profile_entry entry = source->counted;
	struct profile_weight weight = TAKE(entry.weight);
	struct frame_run leaf;

	*merged = FILTERED_OUT;
	TRY(translate_task(merger, translation, &entry.task));
	TRY(translate_site(merger, translation, translation->tables->nodes.items[entry.node].frame,
			   &leaf));
	if (entry.task == FILTERED_OUT || !accepts_site(merger, leaf))
		return NULL;

	if (!profile->entries.count || source->first_time_ns < profile->first_time_ns)
		profile->first_time_ns = source->first_time_ns;
	profile->last_time_ns = MAX(profile->last_time_ns, source->last_time_ns);

	TRY(translate_node(merger, translation, entry.node, &entry.node));
	if (merger->options->keep_accesses)
		TRY(translate_access(merger, translation, &entry.access));
	TRY_INDEX(entry_map, &merger->entry_index, entry_key(&entry), &profile->entries, merged,
		  entry);
	weight_add(&profile->entries.items[*merged].weight, weight);
	weight_add(&profile->events.items[entry.event].total, weight);
	return NULL;
}

static struct sonde_error *merge_branch(struct merger *merger, struct translation *translation,
					struct profile_branch branch)
{
	uint64_t count = TAKE(branch.count), mispredicted = TAKE(branch.mispredicted);
	struct frame_run from, to;
	uint32_t index;

	TRY(translate_task(merger, translation, &branch.task));
	TRY(translate_site(merger, translation, branch.from, &from));
	TRY(translate_site(merger, translation, branch.to, &to));
	if (branch.task == FILTERED_OUT ||
	    !(accepts_site(merger, from) || accepts_site(merger, to)))
		return NULL;

	branch.from = merger->site_frames.items[from.first];
	branch.to = merger->site_frames.items[to.first];
	TRY_INDEX(quad_map, &merger->branch_index, branch_key(&branch), &merger->profile->branches,
		  &index, branch);
	merger->profile->branches.items[index].count += count;
	merger->profile->branches.items[index].mispredicted += mispredicted;
	return NULL;
}

static struct sonde_error *merge_branches(struct merger *merger, const struct tally_span *span)
{
	struct translation *translation = &merger->translations.items[span->tally];

	for (size_t i = span->start.branches; i < span->end.branches; i++)
		TRY(merge_branch(merger, translation, translation->tables->branches.items[i]));
	return NULL;
}

static struct sonde_error *merge_span(struct merger *merger, const struct tally_span *span)
{
	struct translation *translation = &merger->translations.items[span->tally];
	const struct tally_tables *tables = translation->tables;

	for (size_t i = span->start.entries; i < span->end.entries; i++)
		TRY(merge_entry(merger, translation, i));
	for (size_t i = span->start.samples; i < span->end.samples; i++) {
		struct profile_sample sample = tables->samples.items[i];

		sample.entry = translation->entries.items[sample.entry];
		if (sample.entry != FILTERED_OUT)
			TRY(vec_push(&merger->profile->samples, sample));
	}
	return NULL;
}

static struct sonde_error *add_tally(struct merger *merger, const struct tally_tables *tables)
{
	const struct profile_options *options = merger->options;
	struct quality *quality = &merger->profile->quality;

	TRY(vec_push(&merger->translations, (struct translation){ tables }));
	struct translation *translation = vec_last(&merger->translations);
	TRY(vec_resize(&translation->sites, tables->sites.count));
	TRY(vec_resize(&translation->nodes, tables->nodes.count));
	TRY(vec_resize(&translation->entries, tables->entries.count));
	if (options->inline_frames || options->detail >= PROFILE_LINES)
		vec_for_each (site, &tables->sites)
			TRY(inlining_request(&merger->inlining, site));

	quality->samples += tables->quality.samples;
	quality->truncated_stacks += tables->quality.truncated_stacks;
	quality->unresolved_samples += tables->quality.unresolved_samples;
	quality->stray_samples += tables->quality.stray_samples;
	return NULL;
}

static struct sonde_error *add_event(struct profile *profile, const struct meta_event *recorded,
				     bool is_latency)
{
	const struct perf_event_attr *attr = &recorded->attr;
	struct profile_event event = {
		.is_dummy = meta_event_is_dummy(recorded),
		.is_latency = is_latency,
		.is_clock = !is_latency && attr->type == PERF_TYPE_SOFTWARE &&
			    (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
			     attr->config == PERF_COUNT_SW_TASK_CLOCK),
		.has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
		.has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK,
		.has_all_branches = attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY,
	};

	TRY(intern_string(&profile->names, recorded->name, &event.name));
	return vec_push(&profile->events, event);
}

static inline bool precedes(const struct profile_sample *a, const struct profile_sample *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns;
	return a->entry != b->entry ? a->entry < b->entry : a->period < b->period;
}

/*
 * A file's samples are nearly in order, so a merge sort that moves only the overlap of its halves
 * takes a fraction of qsort's time. @spare has room for half of them.
 */
static void sort_samples(struct profile_sample *samples, size_t count, struct profile_sample *spare)
{
	if (count < 2)
		return;

	size_t half = count / 2;
	struct profile_sample *right = samples + half, *end = samples + count;
	sort_samples(samples, half, spare);
	sort_samples(right, count - half, spare);
	if (!precedes(right, right - 1))
		return;

	struct profile_sample *out =
		samples + PARTITION_POINT(i, half, !precedes(right, &samples[i]));
	const struct profile_sample *left = spare, *left_end = spare + (right - out);
	memcpy(spare, out, (right - out) * sizeof(*out));
	while (left < left_end)
		*out++ = right < end && precedes(right, left) ? *right++ : *left++;
}

static struct sonde_error *order_samples(struct profile *profile)
{
	CLEANUP(freep)
	struct profile_sample *spare = calloc(profile->samples.count / 2 + 1, sizeof(*spare));

	if (!spare)
		return error_no_memory();
	sort_samples(profile->samples.items, profile->samples.count, spare);
	return NULL;
}

static struct sonde_error *report_missing(const struct profile *profile,
					  const struct recording *recording)
{
	CLEANUP(vec_free) u64_vec samples = { 0 };

	vec_for_each (entry, &profile->entries) {
		uint32_t leaf = profile->nodes.items[entry->node].frame;

		TRY(missing_count(&samples, profile->frames.items[leaf].binary,
				  entry->weight.samples));
	}
	return missing_report(recording->binaries, &samples);
}

struct sonde_error *profile_merge(const struct recording *recording,
				  const struct profile_options *options,
				  struct tally *const *tallies, size_t tally_count,
				  const struct tally_span *spans, size_t span_count,
				  struct profile *profile)
{
	CLEANUP(merger_free) struct merger merger = { recording, options, profile };

	profile->arch = arch_from_name(recording->meta->arch);
	TRY(vec_resize(&profile->nodes, 1));
	vec_for_each (event, &recording->meta->events)
		TRY(add_event(profile, event, options->weigh_by_latency));
	for (size_t i = 0; i < tally_count; i++)
		TRY(add_tally(&merger, tally_tables(tallies[i])));
	TRY(inlining_resolve(&merger.inlining,
			     options->detail >= PROFILE_LINES ? SOURCE_LINES : SOURCE_FUNCTIONS,
			     options->jobs));

	if (options->keep_samples)
		TRY(vec_reserve(&profile->samples, profile->quality.samples));
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_span(&merger, span));
	/* Apart from the entries, or the order of frames would depend on where stretches end. */
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_branches(&merger, span));
	TRY(order_samples(profile));
	TRY(report_missing(profile, recording));
	return quality_assess(&profile->quality, recording);
}
