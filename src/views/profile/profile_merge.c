#include "views/profile/profile_merge.h"

#include "arch/arch.h"
#include "replay/namer.h"
#include "views/profile/profile_keys.h"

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
	uint32_t count : 31;
	/* As the leaf of a stack, it passes the filter. */
	bool is_wanted : 1;
};

/* What the indexes of one tally have become in the profile. */
struct translation {
	const struct tally_tables *tables;
	VEC(struct frame_run) sites;
	/* 0 until first needed. */
	u32_vec nodes;
	u32_vec entries;
	/* Plus one, and so 0 until first needed. */
	u32_vec labels;
};

struct merger {
	const struct recording *recording;
	const struct sample_options *options;
	struct profile *profile;
	struct namer namer;
	VEC(struct translation) translations;

	u32_vec site_frames;
	struct quad_map function_index;
	struct frame_map frame_index;
	struct index_map node_index;
	struct task_map task_index;
	struct entry_map entry_index;
	struct intern_table label_index;
	struct quad_map branch_index;

	u32_vec pending_nodes;
};

static void merger_free(struct merger *merger)
{
	namer_free(&merger->namer);
	vec_for_each (translation, &merger->translations) {
		vec_free(&translation->sites);
		vec_free(&translation->nodes);
		vec_free(&translation->entries);
		vec_free(&translation->labels);
	}
	vec_free(&merger->translations);
	vec_free(&merger->site_frames);
	quad_map_free(&merger->function_index);
	frame_map_free(&merger->frame_index);
	index_map_free(&merger->node_index);
	task_map_free(&merger->task_index);
	entry_map_free(&merger->entry_index);
	intern_table_free(&merger->label_index);
	quad_map_free(&merger->branch_index);
	vec_free(&merger->pending_nodes);
}

/* Appends to site_frames. */
static struct sonde_error *add_frame(struct merger *merger, const struct site *site,
				     const struct site_names *names, uint32_t level)
{
	const struct named_frame *named = &names->frames[level];
	struct profile *profile = merger->profile;
	struct profile_frame frame = { .inlined = level + 1 < names->frame_count,
				       .binary = site->binary,
				       .file = named->file,
				       .line = named->line };
	struct profile_function function = { named->function, names->dso, site->in_kernel,
					     frame.inlined || site_is_resolved(site), site->type };
	/* Unknown code in the kernel is not the same as unknown code in a process. */
	struct quad key = { (uintptr_t)function.name,
			    (uintptr_t)function.dso + function.in_kernel };
	uint32_t index;

	TRY_INDEX(quad_map, &merger->function_index, key, &profile->functions, &frame.function,
		  function);
	if (merger->options->detail >= DETAIL_LEAF_ADDRESSES) {
		frame.address = site->address;
		frame.symbol = site->symbol;
	}
	TRY_INDEX(frame_map, &merger->frame_index, frame, &profile->frames, &index, frame);
	return vec_push(&merger->site_frames, index);
}

static struct sonde_error *translate_site(struct merger *merger, struct translation *translation,
					  uint32_t index, struct frame_run *frames)
{
	struct frame_run *run = &translation->sites.items[index];
	const struct site *site = &translation->tables->resolver.sites.items[index];
	struct site_names names;

	if (!run->count) {
		TRY(namer_name_site(&merger->namer, site, &names));
		*run = (struct frame_run){ merger->site_frames.count, names.frame_count,
					   names.is_wanted };
		for (uint32_t level = names.frame_count; level--;)
			TRY(add_frame(merger, site, &names, level));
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
	bool is_wanted;

	*index = FILTERED_OUT;
	TRY(namer_name_thread(&merger->namer, merger->recording->replay, task.tid, &task.comm,
			      &is_wanted));
	if (!is_wanted)
		return NULL;
	TRY(intern_string(&merger->profile->names, task.comm, &task.comm));
	TRY_INDEX(task_map, &merger->task_index, task, &merger->profile->tasks, index, task);
	return NULL;
}

static struct sonde_error *add_labels(struct merger *merger, const struct label_set *set,
				      uint32_t *index)
{
	struct profile *profile = merger->profile;
	string_vec *values = &profile->label_values;
	size_t count = profile->label_names.count, first = values->count;

	TRY(vec_resize(values, first + count));
	for (size_t i = 0; i < count; i++)
		TRY(intern_string(&profile->names, set->values[i] ?: LABEL_ABSENT,
				  &values->items[first + i]));
	TRY(intern_bytes(&merger->label_index, (const char *)&values->items[first],
			 count * sizeof(*values->items), index));
	values->count = merger->label_index.strings.count * count;
	return NULL;
}

static struct sonde_error *translate_labels(struct merger *merger, struct translation *translation,
					    uint32_t *index)
{
	if (!merger->profile->label_names.count) {
		*index = 0;
		return NULL;
	}

	uint32_t *known = &translation->labels.items[*index];

	if (!*known) {
		TRY(add_labels(merger, &translation->tables->resolver.labeller.sets.items[*index],
			       known));
		++*known;
	}
	*index = *known - 1;
	return NULL;
}

static struct sonde_error *merge_entry(struct merger *merger, struct translation *translation,
				       size_t index)
{
	const struct tally_entry *source = &translation->tables->entries.items[index];
	uint32_t *merged = &translation->entries.items[index];
	struct profile *profile = merger->profile;
	struct profile_entry entry = source->counted;
	struct profile_weight weight = TAKE(entry.weight);
	uint32_t leaf_site = translation->tables->nodes.items[entry.node].frame;
	struct frame_run leaf;

	*merged = FILTERED_OUT;
	TRY(translate_task(merger, translation, &entry.task));
	TRY(translate_site(merger, translation, leaf_site, &leaf));
	if (entry.task == FILTERED_OUT || !leaf.is_wanted)
		return NULL;
	TRY(namer_count(&merger->namer, &translation->tables->resolver.sites.items[leaf_site],
			weight.samples));

	if (!profile->entries.count || source->first_time_ns < profile->first_time_ns)
		profile->first_time_ns = source->first_time_ns;
	profile->last_time_ns = MAX(profile->last_time_ns, source->last_time_ns);

	TRY(translate_node(merger, translation, entry.node, &entry.node));
	TRY(translate_labels(merger, translation, &entry.labels));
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
	if (branch.task == FILTERED_OUT || !(from.is_wanted || to.is_wanted))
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
	const struct resolver *resolver = &tables->resolver;

	TRY(vec_push(&merger->translations, (struct translation){ tables }));
	struct translation *translation = vec_last(&merger->translations);
	TRY(vec_resize(&translation->sites, resolver->sites.count));
	TRY(vec_resize(&translation->nodes, tables->nodes.count));
	TRY(vec_resize(&translation->entries, tables->entries.count));
	TRY(vec_resize(&translation->labels, resolver->labeller.sets.count));
	vec_for_each (site, &resolver->sites)
		TRY(namer_request(&merger->namer, site));
	quality_add(&merger->profile->quality, &resolver->quality);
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

struct sonde_error *profile_merge(const struct recording *recording,
				  const struct sample_options *options,
				  struct tally *const *tallies, size_t tally_count,
				  const struct tally_span *spans, size_t span_count,
				  struct profile *profile)
{
	CLEANUP(merger_free)
	struct merger merger = {
		recording, options, profile, { recording, options, &profile->names }
	};

	profile->arch = arch_from_name(recording->meta->arch);
	TRY(vec_resize(&profile->nodes, 1));
	vec_for_each (event, &recording->meta->events)
		TRY(add_event(profile, event, options->weigh_by_latency));
	TRY(vec_resize(&profile->label_names, options->label_count));
	for (size_t i = 0; i < options->label_count; i++)
		TRY(intern_string(&profile->names, options->labels[i],
				  &profile->label_names.items[i]));
	for (size_t i = 0; i < tally_count; i++)
		TRY(add_tally(&merger, tally_tables(tallies[i])));
	TRY(namer_read_sources(&merger.namer));

	if (options->keep_samples)
		TRY(vec_reserve(&profile->samples, profile->quality.samples));
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_span(&merger, span));
	/* Apart from the entries, or the order of frames would depend on where stretches end. */
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_branches(&merger, span));
	TRY(order_samples(profile));
	return namer_assess(&merger.namer, &profile->quality);
}
