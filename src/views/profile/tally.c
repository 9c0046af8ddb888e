#include "views/profile/tally.h"

#include "base/parallel.h"
#include "views/profile/profile_keys.h"

/* A caller on the stack before this one. */
struct step {
	uint64_t address;
	uint32_t node;
	bool is_return;
};

/* A sample that has yet to be added to its entry. */
struct pending {
	struct profile_entry key;
	uint64_t time_ns;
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
	struct entry_map entry_index;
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
	/* By site, the node of the stack that has no other. 0 until there is one. */
	u32_vec lone_nodes;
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
	entry_map_free(&tally->entry_index);
	quad_map_free(&tally->branch_index);
	vec_free(&tally->path);
	vec_free(&tally->lone_nodes);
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
	entry_map_free(&tally->entry_index);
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

static struct sonde_error *find_lone_node(struct tally *tally, uint32_t site, uint32_t *node)
{
	if (unlikely(site >= tally->lone_nodes.count))
		TRY(vec_resize(&tally->lone_nodes, site + 1));

	uint32_t *known = &tally->lone_nodes.items[site];

	if (unlikely(!*known))
		TRY(descend(tally, known, site));
	*node = *known;
	return NULL;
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

static struct sonde_error *find_node(struct tally *tally, const struct resolved_sample *sample,
				     uint64_t time_ns, uint32_t *node)
{
	const struct stack *stack = sample->stack;
	const struct stack_address *root = vec_last(&stack->addresses);

	*node = 0;
	if (stack->addresses.count == 1 &&
	    (tally->tables.resolver.skips_callers || !stack->truncated))
		return find_lone_node(tally, sample->leaf_site, node);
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
		bool lasting;

		TRY(resolver_find_site(&tally->tables.resolver, &sample->task, address, time_ns,
				       &site, &lasting));
		TRY(descend(tally, node, site));
		if (lasting && tally->path.count == level)
			TRY(vec_push(&tally->path, (struct step){ stack_code_address(address),
								  *node, address->is_return }));
	}
	return descend(tally, node, sample->leaf_site);
}

static struct sonde_error *count_batch(struct tally *tally)
{
	struct tally_tables *tables = &tally->tables;
	struct pending *end = tally->batch + TAKE(tally->batch_count);

	for (struct pending *sample = tally->batch; sample < end; sample++) {
		struct tally_entry fresh = { sample->key, sample->time_ns, sample->time_ns };

		fresh.counted.weight = (struct profile_weight){ 0 };
		TRY_INDEX(entry_map, &tally->entry_index, entry_key(&sample->key), &tables->entries,
			  &sample->entry, fresh);
		__builtin_prefetch(&tables->entries.items[sample->entry].counted.weight);
		__builtin_prefetch(&tables->entries.items[sample->entry].last_time_ns);
	}
	for (const struct pending *sample = tally->batch; sample < end; sample++) {
		struct tally_entry *entry = &tables->entries.items[sample->entry];

		weight_add(&entry->counted.weight, sample->key.weight);
		entry->first_time_ns = MIN(entry->first_time_ns, sample->time_ns);
		entry->last_time_ns = MAX(entry->last_time_ns, sample->time_ns);
		if (tally->options->keep_samples)
			TRY(vec_push(&tables->samples,
				     (struct profile_sample){ sample->time_ns,
							      sample->key.weight.period,
							      sample->entry }));
	}
	return NULL;
}

static struct sonde_error *count(struct tally *tally, const struct profile_entry *key,
				 uint64_t time_ns)
{
	entry_map_prefetch(&tally->entry_index, entry_key(key));
	tally->batch[tally->batch_count++] = (struct pending){ *key, time_ns };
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

void tally_expect(const struct tally *tally, const struct sample *sample)
{
	struct stack_address leaf = { sample->ip, sample->cpu_mode == PERF_RECORD_MISC_KERNEL };

	resolver_prefetch_site(&tally->tables.resolver, &leaf);
}

struct sonde_error *tally_add(struct tally *tally, const struct sample *sample,
			      struct moment moment, uint64_t first_sample_ns)
{
	const struct origin *origin = &sample->origin;
	struct resolved_sample resolved;

	if (unlikely(!resolver_admit(&tally->tables.resolver, sample)))
		return NULL;
	TRY(resolver_resolve(&tally->tables.resolver, sample, moment, first_sample_ns, &resolved));
	if (!resolved.weight_count)
		return NULL;

	struct profile_task task = { resolved.task.pid, resolved.task.tid, resolved.task.comm,
				     resolved.task.generation };
	struct profile_entry key = { resolved.weights[0].event,
				     .cpu = tally->options->keep_cpus ? origin->cpu : NO_CPU,
				     .labels = resolved.labels };

	TRY(find_node(tally, &resolved, origin->time_ns, &key.node));
	TRY_INDEX(task_map, &tally->task_index, task, &tally->tables.tasks, &key.task, task);
	if (tally->options->keep_branches)
		TRY(count_branches(tally, sample, &resolved.task, &key));
	for (size_t i = 0; i < resolved.weight_count; i++) {
		key.event = resolved.weights[i].event;
		key.weight = (struct profile_weight){ 1, resolved.weights[i].period };
		TRY(count(tally, &key, origin->time_ns));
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
