/* The stacks are merged first, so that the tallies' own can go before the entries take room. */
#include "views/profile/profile_merge.h"

#include "arch/arch.h"
#include "views/profile/sample_order.h"
#include "views/profile/stack_batch.h"
#include "views/profile/translation.h"

enum {
	/* How far ahead a look-up is readied. */
	PREFETCH_ENTRIES = 16,
	/* This many entries have their look-ups readied, and are then added. */
	ENTRY_GROUP_SIZE = 64,
};

/* A tally on its way into the profile. */
struct source {
	struct translation translation;
	/* For each of its entries: the node and later the entry in the profile, or FILTERED_OUT. */
	u32_vec places;
};

/* What was found out about a stack while it was spelt. */
struct spelt_stack {
	uint32_t leaf_site;
	/* Names are numbered in order, so sites that have none yet are left for their turn. */
	uint32_t sites_left;
};

struct merger {
	const struct sample_options *options;
	struct profile *profile;
	struct translator translator;
	VEC(struct source) sources;

	/* The one whose stacks are being merged. */
	struct source *current;
	struct stack_batch batch;
	/* For each stack of the batch. */
	VEC(struct spelt_stack) spelt;
	/* Of one stack, innermost first. */
	u32_vec sites;
	bool has_stacks;

	/* A bit for each node that may be the leaf of several entries. No other needs an index. */
	u64_vec shared_leaves;
	/* An entry but for its node is a context. Those are few, and keep the keys short. */
	struct entry_map contexts;
	struct index_map entry_index;
	struct quad_map branch_index;
};

static void merger_free(struct merger *merger)
{
	translator_free(&merger->translator);
	vec_for_each (source, &merger->sources) {
		translation_free(&source->translation);
		vec_free(&source->places);
	}
	vec_free(&merger->sources);
	stack_batch_free(&merger->batch);
	vec_free(&merger->spelt);
	vec_free(&merger->sites);
	vec_free(&merger->shared_leaves);
	entry_map_free(&merger->contexts);
	index_map_free(&merger->entry_index);
	quad_map_free(&merger->branch_index);
}

static struct sonde_error *spell_stacks(const void *context, size_t first,
					struct stack_group *group)
{
	const struct merger *merger = context;
	const struct translation *translation = &merger->current->translation;
	struct spelt_stack *spelt = &merger->spelt.items[first - merger->batch.first];

	for (size_t i = 0; i < group->count; i++)
		group->leaves[i] = translation->tables->entries.items[first + i].counted.node;
	TRY(stack_table_list_group(&translation->tables->stacks, group));
	for (size_t i = 0; i < group->count; i++) {
		u32_vec sites = group->frames[i];

		spelt[i] = (struct spelt_stack){ sites.items[0], sites.count };
		group->frames[i] = group->spare;
		group->frames[i].count = 0;
		group->spare = sites;
		/* Which sites such a filter shows depends on the whole stack. */
		if (!translation->marks.count)
			TRY(translate_known_sites(translation, &sites, &group->frames[i],
						  &spelt[i].sites_left));
	}
	return NULL;
}

/* Yields the first @count in merger->sites. */
static struct sonde_error *list_sites(struct merger *merger, uint32_t node, uint32_t count)
{
	const struct stack_table *stacks = &merger->current->translation.tables->stacks;

	for (merger->sites.count = 0; count--; node = stack_table_parent(stacks, node))
		TRY(vec_push(&merger->sites, stack_table_frame(stacks, node)));
	return NULL;
}

/* Goes down by merger->sites. @marks are the stack's, or 0 if no filter goes by stacks. */
static struct sonde_error *descend_sites(struct merger *merger, uint32_t marks, uint32_t *node)
{
	struct translation *translation = &merger->current->translation;

	for (size_t i = merger->sites.count; i--;) {
		uint32_t site = merger->sites.items[i];

		if (marks && !stack_shows_site(marks, translation->marks.items[site]))
			continue;
		TRY(translate_site(translation, site));
		for (uint32_t level = 0; level < translation->sites.items[site].count; level++)
			TRY(stack_table_descend(&merger->profile->stacks, node,
						translated_frame(translation, site, level)));
	}
	return NULL;
}

static struct sonde_error *add_stack(struct merger *merger, size_t index, uint32_t marks)
{
	uint32_t *leaf = &merger->current->places.items[index];
	size_t first_new_node = stack_table_limit(&merger->profile->stacks);
	u64_vec *shared = &merger->shared_leaves;

	TRY(stack_batch_add(&merger->batch, index, leaf));
	TRY(descend_sites(merger, marks, leaf));
	if (*leaf >= first_new_node)
		return NULL;
	if (*leaf / 64 >= shared->count)
		TRY(vec_resize(shared, *leaf / 64 + 1));
	shared->items[*leaf / 64] |= UINT64_C(1) << *leaf % 64;
	return NULL;
}

static bool is_shared_leaf(const struct merger *merger, uint32_t leaf)
{
	const u64_vec *shared = &merger->shared_leaves;

	return leaf / 64 < shared->count && shared->items[leaf / 64] >> leaf % 64 & 1;
}

/* A line of folded stacks was counted as one sample, and its period says how many it stands for. */
static struct profile_weight true_weight(const struct profile *profile,
					 const struct profile_entry *counted)
{
	struct profile_weight weight = counted->weight;

	if (profile->is_from_folded)
		weight.samples = weight.period;
	return weight;
}

static void count_folded(struct quality *quality, const struct site *leaf,
			 const struct profile_entry *counted)
{
	uint64_t more = counted->weight.period - counted->weight.samples;

	quality->samples += more;
	if (!site_is_resolved(leaf))
		quality->unresolved_samples += more;
}

/* Applies the filters to entry @index, and if it passes, adds its stack. */
static struct sonde_error *merge_stack(struct merger *merger, size_t index,
				       struct spelt_stack spelt)
{
	struct translation *translation = &merger->current->translation;
	const struct tally_entry *entry = &translation->tables->entries.items[index];
	struct translated_site *leaf = &translation->sites.items[spelt.leaf_site];
	struct profile *profile = merger->profile;
	struct profile_event *event = &profile->events.items[entry->counted.event];
	struct profile_weight weight = true_weight(profile, &entry->counted);
	uint32_t task = entry->counted.task, marks = 0;

	if (profile->is_from_folded)
		count_folded(&profile->quality,
			     &translation->tables->resolver.sites.items[spelt.leaf_site],
			     &entry->counted);
	weight_add(&event->unfiltered, weight);
	merger->current->places.items[index] = FILTERED_OUT;
	TRY(list_sites(merger, entry->counted.node, spelt.sites_left));
	if (translation->marks.count) {
		TRY(translate_marks(translation, &merger->sites, &marks));
		if (!namer_accepts_stack(&merger->translator.namer, marks))
			return NULL;
	}
	TRY(translate_task(translation, &task));
	TRY(translate_site(translation, spelt.leaf_site));
	if (task == FILTERED_OUT || !leaf->is_wanted)
		return NULL;

	leaf->samples += weight.samples;
	weight_add(&event->total, weight);
	if (!merger->has_stacks || entry->first_time_ns < profile->first_time_ns)
		profile->first_time_ns = entry->first_time_ns;
	profile->last_time_ns = MAX(profile->last_time_ns, entry->last_time_ns);
	merger->has_stacks = true;
	return add_stack(merger, index, marks);
}

static struct sonde_error *merge_stacks(struct merger *merger, const struct tally_span *span)
{
	merger->current = &merger->sources.items[span->tally];

	const struct translated_site *sites = merger->current->translation.sites.items;

	for (size_t first = span->start.entries; first < span->end.entries;
	     first += STACK_BATCH_SIZE) {
		size_t count = MIN(span->end.entries - first, STACK_BATCH_SIZE);

		TRY(vec_resize(&merger->spelt, MAX(count, merger->spelt.count)));
		TRY(stack_batch_prepare(&merger->batch, first, count));
		for (size_t i = 0; i < count; i++) {
			const struct spelt_stack *spelt = &merger->spelt.items[i];

			if (i + PREFETCH_ENTRIES < count)
				__builtin_prefetch(&sites[spelt[PREFETCH_ENTRIES].leaf_site]);
			TRY(merge_stack(merger, first + i, *spelt));
		}
	}
	return NULL;
}

struct pending_entry {
	struct profile_entry entry;
	/* In merger.entry_index, or 0 if there can be no other like it. */
	uint64_t key;
};

static struct sonde_error *prepare_entry(struct merger *merger, struct source *source, size_t index,
					 struct pending_entry *pending)
{
	struct profile_entry *entry = &pending->entry;

	*pending =
		(struct pending_entry){ source->translation.tables->entries.items[index].counted };
	entry->node = source->places.items[index];
	entry->weight = true_weight(merger->profile, entry);
	TRY(translate_task(&source->translation, &entry->task));
	TRY(translate_labels(&source->translation, &entry->labels));
	if (!is_shared_leaf(merger, entry->node))
		return NULL;

	struct entry_key key = entry_key(entry);
	struct entry_map_entry *context;
	bool added;

	key.node = 0;
	TRY(entry_map_insert(&merger->contexts, key, &context, &added));
	if (added)
		context->value = merger->contexts.count;
	pending->key = pair_key(context->value, entry->node);
	index_map_prefetch(&merger->entry_index, pending->key);
	return NULL;
}

static struct sonde_error *add_entry(struct merger *merger, struct pending_entry *pending,
				     uint32_t *index)
{
	struct profile *profile = merger->profile;

	if (!pending->key) {
		*index = profile->entries.count;
		return vec_push(&profile->entries, pending->entry);
	}

	struct profile_weight weight = TAKE(pending->entry.weight);

	TRY_INDEX(index_map, &merger->entry_index, pending->key, &profile->entries, index,
		  pending->entry);
	weight_add(&profile->entries.items[*index].weight, weight);
	return NULL;
}

static struct sonde_error *merge_entries(struct merger *merger, const struct tally_span *span)
{
	struct source *source = &merger->sources.items[span->tally];
	struct pending_entry group[ENTRY_GROUP_SIZE];

	for (size_t first = span->start.entries; first < span->end.entries;
	     first += ENTRY_GROUP_SIZE) {
		size_t count = MIN(span->end.entries - first, ENTRY_GROUP_SIZE);
		uint32_t *places = &source->places.items[first];

		for (size_t i = 0; i < count; i++)
			if (places[i] != FILTERED_OUT)
				TRY(prepare_entry(merger, source, first + i, &group[i]));
		for (size_t i = 0; i < count; i++)
			if (places[i] != FILTERED_OUT)
				TRY(add_entry(merger, &group[i], &places[i]));
	}
	return NULL;
}

static struct sonde_error *merge_samples(struct merger *merger, const struct tally_span *span)
{
	const struct source *source = &merger->sources.items[span->tally];

	for (size_t i = span->start.samples; i < span->end.samples; i++) {
		struct profile_sample sample = source->translation.tables->samples.items[i];

		sample.entry = source->places.items[sample.entry];
		if (sample.entry != FILTERED_OUT)
			TRY(vec_push(&merger->profile->samples, sample));
	}
	return NULL;
}

static struct sonde_error *merge_branch(struct merger *merger, struct translation *translation,
					struct profile_branch branch)
{
	uint64_t count = TAKE(branch.count), mispredicted = TAKE(branch.mispredicted);
	const struct translated_site *sites = translation->sites.items;
	uint32_t index;

	TRY(translate_task(translation, &branch.task));
	TRY(translate_site(translation, branch.from));
	TRY(translate_site(translation, branch.to));
	if (branch.task == FILTERED_OUT ||
	    !(sites[branch.from].is_wanted || sites[branch.to].is_wanted))
		return NULL;

	branch.from = translated_frame(translation, branch.from, 0);
	branch.to = translated_frame(translation, branch.to, 0);
	TRY_INDEX(quad_map, &merger->branch_index, branch_key(&branch), &merger->profile->branches,
		  &index, branch);
	merger->profile->branches.items[index].count += count;
	merger->profile->branches.items[index].mispredicted += mispredicted;
	return NULL;
}

static struct sonde_error *merge_branches(struct merger *merger, const struct tally_span *span)
{
	struct translation *translation = &merger->sources.items[span->tally].translation;

	/* Branches are counted apart from stacks, so nothing says which of them would pass. */
	if (merger->options->filter.stacks.rules.count)
		return NULL;
	for (size_t i = span->start.branches; i < span->end.branches; i++)
		TRY(merge_branch(merger, translation, translation->tables->branches.items[i]));
	return NULL;
}

static struct sonde_error *add_source(struct merger *merger, const struct tally_tables *tables)
{
	TRY(vec_resize(&merger->sources, merger->sources.count + 1));

	struct source *source = vec_last(&merger->sources);

	quality_add(&merger->profile->quality, &tables->resolver.quality);
	TRY(translation_init(&source->translation, &merger->translator, tables));
	return vec_resize(&source->places, tables->entries.count);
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

/* Fills in what does not depend on the samples. */
static struct sonde_error *describe(struct profile *profile, const struct recording *recording,
				    const struct sample_options *options)
{
	profile->arch = arch_from_name(recording->meta->arch);
	profile->owner = recording->owner;
	profile->jobs = options->jobs;
	profile->is_from_folded =
		equal_string(meta_fact(recording->meta, FACT_IMPORTED) ?: "", IMPORTED_FOLDED);
	vec_for_each (event, &recording->meta->events)
		TRY(add_event(profile, event, options));
	TRY(vec_resize(&profile->label_names, options->label_count));
	for (size_t i = 0; i < options->label_count; i++)
		TRY(intern_string(&profile->names, options->labels[i],
				  &profile->label_names.items[i]));
	return NULL;
}

struct sonde_error *profile_merge(const struct recording *recording,
				  const struct sample_options *options,
				  struct tally *const *tallies, size_t tally_count,
				  const struct tally_span *spans, size_t span_count,
				  struct profile *profile)
{
	const struct tally_span *end = spans + span_count;
	CLEANUP(merger_free)
	struct merger merger = { options, profile,
				 .translator = { profile, { recording, options, &profile->names } },
				 .batch = { &profile->stacks, options->jobs, spell_stacks,
					    &merger } };

	TRY(describe(profile, recording, options));
	for (size_t i = 0; i < tally_count; i++)
		TRY(add_source(&merger, tally_tables(tallies[i])));
	TRY(namer_read_sources(&merger.translator.namer));

	for (const struct tally_span *span = spans; span < end; span++)
		TRY(merge_stacks(&merger, span));
	stack_table_seal(&profile->stacks);
	for (size_t i = 0; i < tally_count; i++)
		tally_release_stacks(tallies[i]);

	for (const struct tally_span *span = spans; span < end; span++)
		TRY(merge_entries(&merger, span));
	index_map_free(&merger.entry_index);
	for (const struct tally_span *span = spans; span < end; span++)
		TRY(merge_samples(&merger, span));
	/* Apart from the stacks, or the order of frames would depend on where stretches end. */
	for (const struct tally_span *span = spans; span < end; span++)
		TRY(merge_branches(&merger, span));
	TRY(profile_order_samples(profile));
	vec_for_each (source, &merger.sources)
		TRY(translation_count_samples(&source->translation));
	return namer_assess(&merger.translator.namer, &profile->quality);
}
