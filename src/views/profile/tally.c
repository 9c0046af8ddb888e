#include "views/profile/tally.h"

#include "base/parallel.h"
#include "views/profile/profile_keys.h"

/* A caller on the stack before this one. */
struct step {
	uint64_t address;
	uint32_t node;
	bool is_return;
};

/* Two indexes name a stack. Its own node takes a look-up more, which only a new entry needs. */
struct stack_place {
	uint32_t callers_node, leaf_site;
	/* 0 until it is known. */
	uint32_t node;
};

/* A sample that has yet to be added to its entry. */
struct pending {
	uint32_t context;
	struct stack_place stack;
	uint64_t time_ns, period;
	uint32_t entry;
};

enum {
	/* The tables are too large for the caches, and this many look-ups can wait side by side. */
	BATCH_SAMPLES = 32
};

struct tally {
	const struct sample_options *options;
	struct tally_tables tables;
	bool is_finished;

	struct task_map task_index;
	/* An entry but for its node is a context. Those are few, and seldom change. */
	VEC(struct profile_entry) contexts;
	struct entry_map context_index;
	uint32_t last_task, last_context;
	struct quad_map entry_index;
	struct quad_map branch_index;
	struct pending batch[BATCH_SAMPLES];
	size_t batch_count;

	/*
	 * The last stack, from its root. A thread's next stack mostly starts the same way, and that
	 * part needs no look-up.
	 */
	VEC(struct step) path;
	struct task path_task;
	uint32_t path_root;
	struct chain_cache chains;
};

struct sonde_error *tally_new(const struct recording *recording,
			      const struct sample_options *options, struct tally **result)
{
	CLEANUP(tally_freep) struct tally *tally = calloc_apart(sizeof(*tally));

	if (!tally)
		return error_no_memory();
	tally->options = options;
	TRY(resolver_init(&tally->tables.resolver, recording, options));
	*result = TAKE(tally);
	return NULL;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	resolver_free(&tally->tables.resolver);
	stack_table_free(&tally->tables.stacks);
	vec_free(&tally->tables.tasks);
	vec_free(&tally->tables.entries);
	vec_free(&tally->tables.samples);
	vec_free(&tally->tables.branches);
	task_map_free(&tally->task_index);
	vec_free(&tally->contexts);
	entry_map_free(&tally->context_index);
	quad_map_free(&tally->entry_index);
	quad_map_free(&tally->branch_index);
	vec_free(&tally->path);
	chain_cache_free(&tally->chains);
	free(tally);
}

void tally_look_ahead(struct tally *tally)
{
	tally->tables.resolver.looks_ahead = true;
}

void tally_finish(struct tally *tally)
{
	resolver_finish(&tally->tables.resolver);
	stack_table_seal(&tally->tables.stacks);
	quad_map_free(&tally->entry_index);
	chain_cache_free(&tally->chains);
	tally->is_finished = true;
}

void tally_release_stacks(struct tally *tally)
{
	if (tally->is_finished)
		stack_table_free(&tally->tables.stacks);
}

static inline struct sonde_error *descend(struct tally *tally, uint32_t *node, uint32_t site)
{
	return stack_table_descend(&tally->tables.stacks, node, site);
}

/* How many of the stack's outermost callers are on the path already. */
static size_t follow_path(struct tally *tally, const struct task *task, const struct stack *stack,
			  uint32_t root_node)
{
	const struct stack_address *root = vec_last(&stack->addresses);
	size_t limit = MIN(stack->addresses.count - 1, tally->path.count), shared = 0;

	if (root_node != tally->path_root || task->user_space != tally->path_task.user_space ||
	    task->kernel_space != tally->path_task.kernel_space)
		limit = 0;
	tally->path_root = root_node;
	tally->path_task = *task;
	while (shared < limit &&
	       tally->path.items[shared].address == stack_code_address(root - shared) &&
	       tally->path.items[shared].is_return == (root - shared)->is_return)
		shared++;
	tally->path.count = shared;
	return shared;
}

/* @lasting says whether the same callers come to this node at any time. */
static struct sonde_error *walk_callers(struct tally *tally, const struct resolved_sample *sample,
					uint64_t time_ns, uint32_t *node, bool *lasting)
{
	const struct stack *stack = sample->stack;
	const struct stack_address *root = vec_last(&stack->addresses);

	*node = 0;
	if (stack->truncated)
		TRY(descend(tally, node, TRUNCATED_SITE));

	size_t level = follow_path(tally, &sample->task, stack, *node);
	if (level)
		*node = vec_last(&tally->path)->node;
	for (size_t i = level; i + 1 < stack->addresses.count; i++)
		resolver_prefetch_site(&tally->tables.resolver, root - i);
	for (; level + 1 < stack->addresses.count; level++) {
		const struct stack_address *address = root - level;
		uint32_t site;

		TRY(resolver_find_site(&tally->tables.resolver, &sample->task, address, time_ns,
				       &site, lasting));
		TRY(descend(tally, node, site));
		if (*lasting && tally->path.count == level)
			TRY(vec_push(&tally->path, (struct step){ stack_code_address(address),
								  *node, address->is_return }));
	}
	*lasting = tally->path.count == level;
	return NULL;
}

static struct sonde_error *place_stack(struct tally *tally, const struct tally_sample *added,
				       const struct resolved_sample *resolved,
				       struct stack_place *place)
{
	const struct sample *sample = &added->sample;
	struct chain_scope scope = { resolved->task.user_space, resolved->task.kernel_space,
				     sample->origin.event, sample->cpu_mode };
	bool is_deferred = added->chain.callers.length, lasting;

	*place = (struct stack_place){ .leaf_site = resolved->leaf_site };
	if (is_deferred) {
		if (chain_cache_find(&tally->chains, &added->chain, &scope, &place->callers_node))
			return NULL;
		TRY(resolver_find_callers(&tally->tables.resolver, sample, resolved));
	}
	if (resolved->stack->addresses.count == 1 &&
	    (tally->tables.resolver.skips_callers || !resolved->stack->truncated))
		return NULL;
	TRY(walk_callers(tally, resolved, sample->origin.time_ns, &place->callers_node, &lasting));
	if (is_deferred && lasting)
		TRY(chain_cache_add(&tally->chains, &added->chain, &scope, place->callers_node));
	/* Straight after new callers, the leaf takes the least room. */
	if (place->callers_node + 1 != stack_table_limit(&tally->tables.stacks))
		return NULL;
	place->node = place->callers_node;
	return descend(tally, &place->node, place->leaf_site);
}

static inline struct quad pending_key(const struct pending *sample)
{
	return (struct quad){ sample->context,
			      pair_key(sample->stack.callers_node, sample->stack.leaf_site) };
}

static struct sonde_error *add_entry(struct tally *tally, const struct pending *sample)
{
	struct tally_entry entry = { tally->contexts.items[sample->context], sample->time_ns,
				     sample->time_ns };

	entry.counted.node = sample->stack.node ?: sample->stack.callers_node;
	if (!sample->stack.node)
		TRY(descend(tally, &entry.counted.node, sample->stack.leaf_site));
	return vec_push(&tally->tables.entries, entry);
}

static struct sonde_error *count_batch(struct tally *tally)
{
	struct tally_tables *tables = &tally->tables;
	struct pending *end = tally->batch + TAKE(tally->batch_count);

	for (struct pending *sample = tally->batch; sample < end; sample++) {
		struct quad_map_entry *slot;
		bool added;

		TRY(quad_map_insert(&tally->entry_index, pending_key(sample), &slot, &added));
		if (added) {
			slot->value = tables->entries.count;
			TRY(add_entry(tally, sample));
		}
		sample->entry = slot->value;
		__builtin_prefetch(&tables->entries.items[sample->entry].counted.weight);
		__builtin_prefetch(&tables->entries.items[sample->entry].last_time_ns);
	}
	for (const struct pending *sample = tally->batch; sample < end; sample++) {
		struct tally_entry *entry = &tables->entries.items[sample->entry];

		weight_add(&entry->counted.weight, (struct profile_weight){ 1, sample->period });
		entry->first_time_ns = MIN(entry->first_time_ns, sample->time_ns);
		entry->last_time_ns = MAX(entry->last_time_ns, sample->time_ns);
		if (tally->options->keep_samples)
			TRY(vec_push(&tables->samples,
				     (struct profile_sample){ sample->time_ns, sample->period,
							      sample->entry }));
	}
	return NULL;
}

/* Leaves it in last_task. */
static struct sonde_error *find_task(struct tally *tally, const struct task *resolved)
{
	struct profile_task task = { resolved->pid, resolved->tid, resolved->comm,
				     resolved->generation };

	/* A thread with no name yet gets one by its ID. */
	if (tally->options->joins_threads && task.comm)
		task = (struct profile_task){ .comm = task.comm };
	if (!tally->tables.tasks.count ||
	    !equal_task(task, tally->tables.tasks.items[tally->last_task]))
		TRY_INDEX(task_map, &tally->task_index, task, &tally->tables.tasks,
			  &tally->last_task, task);
	return NULL;
}

static struct sonde_error *count(struct tally *tally, const struct profile_entry *context,
				 struct stack_place stack, uint64_t time_ns, uint64_t period)
{
	if (!tally->contexts.count ||
	    !equal_entry(entry_key(context),
			 entry_key(&tally->contexts.items[tally->last_context])))
		TRY_INDEX(entry_map, &tally->context_index, entry_key(context), &tally->contexts,
			  &tally->last_context, *context);

	struct pending sample = { tally->last_context, stack, time_ns, period };

	quad_map_prefetch(&tally->entry_index, pending_key(&sample));
	tally->batch[tally->batch_count++] = sample;
	return tally->batch_count == BATCH_SAMPLES ? count_batch(tally) : NULL;
}

static struct sonde_error *find_branch_site(struct tally *tally, const struct task *task,
					    uint64_t ip, uint64_t time_ns, uint32_t *site)
{
	/* Branches do not say which side they are on. */
	struct stack_address address = { ip, !space_find(task->user_space, ip) &&
						     space_find(task->kernel_space, ip) };
	bool lasting;

	return resolver_find_site(&tally->tables.resolver, task, &address, time_ns, site, &lasting);
}

static struct sonde_error *count_branch(struct tally *tally, const struct profile_branch *key,
					bool mispredicted)
{
	uint32_t index;

	TRY_INDEX(quad_map, &tally->branch_index, branch_key(key), &tally->tables.branches, &index,
		  *key);
	tally->tables.branches.items[index].count++;
	tally->tables.branches.items[index].mispredicted += mispredicted;
	return NULL;
}

static struct sonde_error *count_branches(struct tally *tally, const struct sample *sample,
					  const struct task *task,
					  const struct profile_entry *entry)
{
	struct profile_branch run = { entry->event, entry->task, .is_run = true };
	uint64_t run_end = 0;

	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);
		struct profile_branch taken = { entry->event, entry->task };

		TRY(find_branch_site(tally, task, branch.from, sample->origin.time_ns,
				     &taken.from));
		TRY(find_branch_site(tally, task, branch.to, sample->origin.time_ns, &taken.to));
		TRY(count_branch(tally, &taken, branch.mispredicted));
		run.from = taken.to;
		if (branch.to && branch.to <= run_end)
			TRY(count_branch(tally, &run, false));
		run.to = taken.from;
		run_end = branch.from;
	}
	return NULL;
}

void tally_expect(const struct tally *tally, struct tally_sample *added)
{
	const struct resolver *resolver = &tally->tables.resolver;
	const struct sample *sample = &added->sample;
	struct stack_address leaf = { sample->ip, sample->cpu_mode == PERF_RECORD_MISC_KERNEL };

	resolver_prefetch_site(resolver, &leaf);
	added->chain.callers = resolver->skips_callers
				       ? (struct slice){ 0 }
				       : stack_recorded_callers(resolver->recording->meta, sample);
	if (!added->chain.callers.length)
		return;
	added->chain = chain_key_of(added->chain.callers, sample->origin.pid);
	chain_cache_prefetch_slot(&tally->chains, &added->chain);
}

void tally_expect_callers(const struct tally *tally, const struct tally_sample *added)
{
	if (added->chain.callers.length)
		chain_cache_prefetch_chain(&tally->chains, &added->chain);
}

struct sonde_error *tally_add(struct tally *tally, const struct tally_sample *added,
			      uint64_t first_sample_ns)
{
	const struct sample *sample = &added->sample;
	const struct origin *origin = &sample->origin;
	struct resolved_sample resolved;
	struct stack_place stack;

	if (unlikely(!resolver_admit(&tally->tables.resolver, sample)))
		return NULL;
	TRY(resolver_resolve(&tally->tables.resolver, sample, added->moment, first_sample_ns,
			     added->chain.callers.length, &resolved));
	if (!resolved.weight_count)
		return NULL;
	TRY(place_stack(tally, added, &resolved, &stack));
	TRY(find_task(tally, &resolved.task));

	struct profile_entry context = { resolved.weights[0].event, tally->last_task,
					 tally->options->keep_cpus ? origin->cpu : NO_CPU,
					 .labels = resolved.labels };

	if (tally->options->keep_branches)
		TRY(count_branches(tally, sample, &resolved.task, &context));
	for (size_t i = 0; i < resolved.weight_count; i++) {
		context.event = resolved.weights[i].event;
		TRY(count(tally, &context, stack, origin->time_ns, resolved.weights[i].period));
	}
	return NULL;
}

const struct tally_tables *tally_tables(const struct tally *tally)
{
	return &tally->tables;
}

struct sonde_error *tally_settle(struct tally *tally, struct tally_mark *mark)
{
	const struct tally_tables *tables = &tally->tables;

	TRY(count_batch(tally));
	*mark = (struct tally_mark){ tables->entries.count, tables->samples.count,
				     tables->branches.count };
	return NULL;
}
