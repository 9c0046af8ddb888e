#include "views/profile/profile_merge.h"

#include "arch/arch.h"
#include "replay/namer.h"
#include "views/profile/profile_keys.h"
#include "views/profile/sample_order.h"
#include "views/profile/stack_batch.h"

#define FILTERED_OUT UINT32_MAX

enum {
	/* How far ahead a look-up is readied. */
	PREFETCH_ENTRIES = 16
};

static uint64_t hash_frame(struct profile_frame frame)
{
	return hash_combine(hash_u64(pair_key(frame.function, frame.line)),
			    frame.address ^ (uintptr_t)frame.managed);
}

static bool equal_frame(struct profile_frame a, struct profile_frame b)
{
	return a.function == b.function && a.inlined == b.inlined && a.binary == b.binary &&
	       a.address == b.address && a.symbol == b.symbol && a.managed == b.managed &&
	       a.file == b.file && a.line == b.line && a.start_line == b.start_line;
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
	/* For each site, as in replay/stack_filter.h, if a filter needs them. 0 until first needed.
	 */
	u32_vec marks;
	u32_vec entries;
	/* Plus one, and so 0 until first needed. */
	u32_vec labels;
};

struct kept_entry {
	struct profile_entry entry;
	/* Among the tally's. */
	uint32_t index;
	/* In merger.entry_index. */
	uint64_t key;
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
	struct task_map task_index;
	/* An entry but for its node is a context. Those are few, and make the keys of entries
	 * short. */
	struct entry_map contexts;
	struct index_map entry_index;
	struct intern_table label_index;
	struct quad_map branch_index;

	/* The tally whose entries are being merged, and their stacks. */
	struct translation *current;
	struct stack_batch batch;
	/* Those of the batch that count. */
	VEC(struct kept_entry) kept;
	/* Of one stack, innermost first. */
	u32_vec sites;
};

static void merger_free(struct merger *merger)
{
	namer_free(&merger->namer);
	vec_for_each (translation, &merger->translations) {
		vec_free(&translation->sites);
		vec_free(&translation->marks);
		vec_free(&translation->entries);
		vec_free(&translation->labels);
	}
	vec_free(&merger->translations);
	vec_free(&merger->site_frames);
	quad_map_free(&merger->function_index);
	frame_map_free(&merger->frame_index);
	task_map_free(&merger->task_index);
	entry_map_free(&merger->contexts);
	index_map_free(&merger->entry_index);
	intern_table_free(&merger->label_index);
	quad_map_free(&merger->branch_index);
	stack_batch_free(&merger->batch);
	vec_free(&merger->kept);
	vec_free(&merger->sites);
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
				       .line = named->line,
				       .start_line = named->start_line };
	struct profile_function function = { named->function, names->dso, site->in_kernel,
					     frame.inlined || site_is_resolved(site), site->type };
	/* Unknown code in the kernel is not the same as unknown code in a process. */
	struct quad key = { (uintptr_t)function.name,
			    (uintptr_t)function.dso + function.in_kernel };
	uint32_t index;

	TRY_INDEX(quad_map, &merger->function_index, key, &profile->functions, &frame.function,
		  function);
	if (!frame.inlined && !names->lacks_function)
		profile->functions.items[frame.function].symbol = site->symbol;
	if (merger->options->detail >= DETAIL_LEAF_ADDRESSES) {
		frame.address = site->address;
		frame.symbol = site->symbol;
		frame.managed = site->managed;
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

static struct sonde_error *list_sites(struct merger *merger, uint32_t leaf)
{
	merger->sites.count = 0;
	return stack_table_list(&merger->current->tables->stacks, leaf, &merger->sites);
}

/* Yields what the filters that go by whole stacks make of the one that ends in @leaf. */
static struct sonde_error *find_marks(struct merger *merger, uint32_t leaf, uint32_t *marks)
{
	const struct site *sites = merger->current->tables->resolver.sites.items;

	TRY(list_sites(merger, leaf));
	for (size_t i = merger->sites.count; i--;) {
		uint32_t site = merger->sites.items[i],
			 *known = &merger->current->marks.items[site];
		struct site_names names;

		if (!*known) {
			TRY(namer_name_site(&merger->namer, &sites[site], &names));
			*known = names.marks;
		}
		*marks |= *known;
	}
	return NULL;
}

/* Names are numbered in order, so a stack with a site that has none yet is left for its turn. */
static struct sonde_error *spell_stack(const void *context, size_t index, u32_vec *frames)
{
	const struct merger *merger = context;
	const struct translation *translation = merger->current;
	const struct stack_table *stacks = &translation->tables->stacks;
	size_t start = frames->count;

	if (translation->marks.count)
		return NULL;
	for (uint32_t node = translation->tables->entries.items[index].counted.node; node;
	     node = stack_table_parent(stacks, node)) {
		struct frame_run run = translation->sites.items[stack_table_frame(stacks, node)];

		if (!run.count) {
			frames->count = start;
			break;
		}
		for (uint32_t i = run.count; i--;)
			TRY(vec_push(frames, merger->site_frames.items[run.first + i]));
	}
	return NULL;
}

/* For entry @index. @marks are those of its stack, or 0 if no filter goes by stacks. */
static struct sonde_error *translate_stack(struct merger *merger, size_t index, uint32_t marks,
					   uint32_t *node)
{
	struct translation *translation = merger->current;

	TRY(stack_batch_add(&merger->batch, index, node));
	if (*node)
		return NULL;
	TRY(list_sites(merger, translation->tables->entries.items[index].counted.node));
	for (size_t level = merger->sites.count; level--;) {
		uint32_t site = merger->sites.items[level];
		struct frame_run run = { 0 };

		if (!marks || stack_shows_site(marks, translation->marks.items[site]))
			TRY(translate_site(merger, translation, site, &run));
		for (uint32_t i = 0; i < run.count; i++)
			TRY(stack_table_descend(&merger->profile->stacks, node,
						merger->site_frames.items[run.first + i]));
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

/* A line of folded stacks was counted as one sample, and its period says how many it stands for. */
static void count_folded(struct profile *profile, const struct site *leaf,
			 struct profile_weight *weight)
{
	uint64_t more = weight->period - weight->samples;

	weight->samples += more;
	profile->quality.samples += more;
	if (!site_is_resolved(leaf))
		profile->quality.unresolved_samples += more;
}

static struct sonde_error *keep_entry(struct merger *merger, const struct profile_entry *entry,
				      uint32_t index)
{
	struct entry_key key = entry_key(entry);
	struct entry_map_entry *context;
	bool added;

	key.node = 0;
	TRY(entry_map_insert(&merger->contexts, key, &context, &added));
	if (added)
		context->value = merger->contexts.count;
	return vec_push(
		&merger->kept,
		(struct kept_entry){ *entry, index, pair_key(context->value, entry->node) });
}

/* Appends it to merger->kept, unless it is filtered out. */
static struct sonde_error *translate_entry(struct merger *merger, size_t index)
{
	struct translation *translation = merger->current;
	const struct tally_entry *source = &translation->tables->entries.items[index];
	struct profile *profile = merger->profile;
	struct profile_entry entry = source->counted;
	uint32_t leaf_site = stack_table_frame(&translation->tables->stacks, entry.node);
	const struct site *site = &translation->tables->resolver.sites.items[leaf_site];
	struct frame_run leaf;
	uint32_t marks = 0;

	if (profile->is_from_folded)
		count_folded(profile, site, &entry.weight);
	weight_add(&profile->events.items[entry.event].unfiltered, entry.weight);
	translation->entries.items[index] = FILTERED_OUT;
	if (stack_filter_is_active(&merger->options->filter.stacks)) {
		TRY(find_marks(merger, entry.node, &marks));
		if (!namer_accepts_stack(&merger->namer, marks))
			return NULL;
	}
	TRY(translate_task(merger, translation, &entry.task));
	TRY(translate_site(merger, translation, leaf_site, &leaf));
	if (entry.task == FILTERED_OUT || !leaf.is_wanted)
		return NULL;
	TRY(namer_count(&merger->namer, site, entry.weight.samples));

	bool is_first = !profile->entries.count && !merger->kept.count;

	if (is_first || source->first_time_ns < profile->first_time_ns)
		profile->first_time_ns = source->first_time_ns;
	profile->last_time_ns = MAX(profile->last_time_ns, source->last_time_ns);

	TRY(translate_stack(merger, index, marks, &entry.node));
	TRY(translate_labels(merger, translation, &entry.labels));
	weight_add(&profile->events.items[entry.event].total, entry.weight);
	return keep_entry(merger, &entry, index);
}

static struct sonde_error *add_kept_entries(struct merger *merger)
{
	struct profile *profile = merger->profile;
	struct kept_entry *kept = merger->kept.items;

	for (size_t i = 0, count = TAKE(merger->kept.count); i < count; i++) {
		uint32_t *merged = &merger->current->entries.items[kept[i].index];
		struct profile_weight weight = TAKE(kept[i].entry.weight);

		if (i + PREFETCH_ENTRIES < count)
			index_map_prefetch(&merger->entry_index, kept[i + PREFETCH_ENTRIES].key);
		TRY_INDEX(index_map, &merger->entry_index, kept[i].key, &profile->entries, merged,
			  kept[i].entry);
		weight_add(&profile->entries.items[*merged].weight, weight);
	}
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

	/* Branches are counted apart from stacks, so nothing says which of them would pass. */
	if (merger->options->filter.stacks.rules.count)
		return NULL;
	for (size_t i = span->start.branches; i < span->end.branches; i++)
		TRY(merge_branch(merger, translation, translation->tables->branches.items[i]));
	return NULL;
}

/* It takes two steps to get from an entry to its leaf's site. */
PREFETCHER void prefetch_leaves(const struct translation *translation, size_t index)
{
	const struct tally_tables *tables = translation->tables;

	if (index + PREFETCH_ENTRIES >= tables->entries.count)
		return;

	const struct tally_entry *far = &tables->entries.items[index + PREFETCH_ENTRIES];
	uint32_t site = stack_table_frame(&tables->stacks, far[-PREFETCH_ENTRIES / 2].counted.node);

	__builtin_prefetch(&tables->stacks.words.items[far->counted.node]);
	__builtin_prefetch(&tables->resolver.sites.items[site].binary);
	__builtin_prefetch(&tables->resolver.sites.items[site].type);
	__builtin_prefetch(&translation->sites.items[site]);
}

static struct sonde_error *merge_entries(struct merger *merger, const struct tally_span *span)
{
	merger->current = &merger->translations.items[span->tally];
	for (size_t next = span->start.entries; next < span->end.entries;) {
		size_t end = MIN(next + STACK_BATCH_SIZE, span->end.entries);

		TRY(stack_batch_prepare(&merger->batch, next, end - next));
		for (; next < end; next++) {
			prefetch_leaves(merger->current, next);
			TRY(translate_entry(merger, next));
		}
		TRY(add_kept_entries(merger));
	}
	return NULL;
}

static struct sonde_error *merge_samples(struct merger *merger, const struct tally_span *span)
{
	const struct translation *translation = &merger->translations.items[span->tally];

	for (size_t i = span->start.samples; i < span->end.samples; i++) {
		struct profile_sample sample = translation->tables->samples.items[i];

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
	if (stack_filter_is_active(&merger->options->filter.stacks))
		TRY(vec_resize(&translation->marks, resolver->sites.count));
	TRY(vec_resize(&translation->entries, tables->entries.count));
	TRY(vec_resize(&translation->labels, resolver->labeller.sets.count));
	vec_for_each (site, &resolver->sites)
		TRY(namer_request(&merger->namer, site));
	quality_add(&merger->profile->quality, &resolver->quality);
	return NULL;
}

static struct sonde_error *add_event(struct profile *profile, const struct meta_event *recorded,
				     const struct sample_options *options)
{
	bool is_latency = options->weigh_by_latency;
	const struct perf_event_attr *attr = &recorded->attr;
	struct profile_event event = {
		.is_dummy = meta_event_is_dummy(recorded) ||
			    recorded->first_sibling != profile->events.count,
		.is_latency = is_latency,
		.is_clock = !is_latency && !options->weight_field &&
			    attr->type == PERF_TYPE_SOFTWARE &&
			    (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
			     attr->config == PERF_COUNT_SW_TASK_CLOCK),
		.has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
		.has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK,
		.has_all_branches = attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY,
	};

	TRY(intern_string(&profile->names, recorded->name, &event.name));
	if (options->weight_field)
		TRY(intern_string(&profile->names, options->weight_field, &event.weight_field));
	return vec_push(&profile->events, event);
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
	profile->owner = recording->owner;
	profile->jobs = options->jobs;
	merger.batch =
		(struct stack_batch){ &profile->stacks, options->jobs, spell_stack, &merger };
	profile->is_from_folded =
		equal_string(meta_fact(recording->meta, FACT_IMPORTED) ?: "", IMPORTED_FOLDED);
	vec_for_each (event, &recording->meta->events)
		TRY(add_event(profile, event, options));
	TRY(vec_resize(&profile->label_names, options->label_count));
	for (size_t i = 0; i < options->label_count; i++)
		TRY(intern_string(&profile->names, options->labels[i],
				  &profile->label_names.items[i]));
	for (size_t i = 0; i < tally_count; i++)
		TRY(add_tally(&merger, tally_tables(tallies[i])));
	TRY(namer_read_sources(&merger.namer));

	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_entries(&merger, span));
	/* This is when most memory is in use, so the samples wait for the indexes to go. */
	stack_table_seal(&profile->stacks);
	index_map_free(&merger.entry_index);
	/* A line of folded stacks is kept as one sample, however many it counts for. */
	if (options->keep_samples && !profile->is_from_folded)
		TRY(vec_reserve(&profile->samples, profile->quality.samples));
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_samples(&merger, span));
	/* Apart from the entries, or the order of frames would depend on where stretches end. */
	for (const struct tally_span *span = spans; span < spans + span_count; span++)
		TRY(merge_branches(&merger, span));
	TRY(profile_order_samples(profile));
	return namer_assess(&merger.namer, &profile->quality);
}
