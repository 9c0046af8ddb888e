#include "analysis/tally.h"

#include "analysis/profile_keys.h"
#include "base/parallel.h"
#include "replay/totals.h"

/* Old versions of address spaces pile up in the cache, so it starts afresh at this size. */
enum {
	SITE_CACHE_LIMIT = 3 << 17
};

static uint64_t hash_site(struct site site)
{
	return hash_combine(hash_u64((uintptr_t)site.symbol ^ (uintptr_t)site.dso << 16),
			    site.address);
}

static bool equal_site(struct site a, struct site b)
{
	return a.address == b.address && a.symbol == b.symbol && a.binary == b.binary &&
	       a.dso == b.dso && a.in_kernel == b.in_kernel;
}

DEFINE_MAP(site_map, struct site, uint32_t, hash_site, equal_site)

static uint64_t hash_access(struct tally_access access)
{
	return hash_combine(hash_u64(access.data_source ^ (uintptr_t)access.dso),
			    access.address ^ (uintptr_t)access.symbol);
}

static bool equal_access(struct tally_access a, struct tally_access b)
{
	return a.data_source == b.data_source && a.dso == b.dso && a.symbol == b.symbol &&
	       a.address == b.address;
}

DEFINE_MAP(access_map, struct tally_access, uint32_t, hash_access, equal_access)

/* A frame of the stack before this one. */
struct step {
	uint64_t address;
	uint32_t site;
	uint32_t node;
	bool is_return;
};

struct tally {
	const struct recording *recording;
	const struct profile_options *options;
	struct stack_walker *walker;
	struct tally_tables tables;

	/* From an address space and an address to a site. */
	struct quad_map site_cache;
	struct site_map site_index;
	/* By site. Apart from the sites, because every sample reads it. */
	VEC(bool) resolved;
	struct index_map node_index;
	struct task_map task_index;
	struct entry_map entry_index;
	struct access_map access_index;
	struct quad_map branch_index;
	struct totals totals;

	/*
	 * The last stack, from its root. A thread's next stack mostly starts the same way, and that
	 * part needs no look-up.
	 */
	VEC(struct step) path;
	struct task path_task;
	uint32_t path_root;
};

struct sonde_error *tally_new(const struct recording *recording,
			      const struct profile_options *options, struct tally **result)
{
	CLEANUP(tally_freep) struct tally *tally = calloc_apart(sizeof(*tally));

	if (!tally)
		return error_no_memory();
	tally->recording = recording;
	tally->options = options;
	TRY(stack_walker_new(recording->meta, recording->notes, &tally->walker));
	TRY(vec_resize(&tally->tables.sites, 1));
	TRY(vec_resize(&tally->resolved, 1));
	TRY(vec_resize(&tally->tables.nodes, 1));
	*result = TAKE(tally);
	return NULL;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	stack_walker_free(tally->walker);
	vec_free(&tally->tables.sites);
	vec_free(&tally->tables.nodes);
	vec_free(&tally->tables.tasks);
	vec_free(&tally->tables.entries);
	vec_free(&tally->tables.samples);
	vec_free(&tally->tables.branches);
	vec_free(&tally->tables.accesses);
	quad_map_free(&tally->site_cache);
	vec_free(&tally->resolved);
	site_map_free(&tally->site_index);
	index_map_free(&tally->node_index);
	task_map_free(&tally->task_index);
	entry_map_free(&tally->entry_index);
	access_map_free(&tally->access_index);
	quad_map_free(&tally->branch_index);
	totals_free(&tally->totals);
	vec_free(&tally->path);
	free(tally);
}

/* Whether two addresses in this site's function may come to have different frames. */
static bool address_matters(const struct profile_options *options, const struct site *site,
			    bool is_return)
{
	if (!site->symbol)
		return !site->is_function;
	if (!is_return && (options->detail >= PROFILE_LEAF_ADDRESSES || options->keep_branches))
		return true;
	return options->detail >= PROFILE_ADDRESSES ||
	       (options->inline_frames && binary_debug_file(site->binary));
}

static struct sonde_error *locate_site(struct tally *tally, const struct task *task,
				       const struct stack_address *address, uint64_t time_ns,
				       uint32_t *index, bool *lasting)
{
	struct site site = site_locate(task, address, time_ns);

	if (!address_matters(tally->options, &site, address->is_return))
		site.address = 0;
	*lasting =
		!site.binary || !binary_changes_over_time(site.binary, stack_code_address(address));
	TRY_INDEX(site_map, &tally->site_index, site, &tally->tables.sites, index, site);
	return *index == tally->resolved.count ? vec_push(&tally->resolved, site_is_resolved(&site))
					       : NULL;
}

/* @lasting says whether the address has this site at any time. */
static inline struct sonde_error *find_site(struct tally *tally, const struct task *task,
					    const struct stack_address *address, uint64_t time_ns,
					    uint32_t *site, bool *lasting)
{
	const struct space *space = address->in_kernel ? task->kernel_space : task->user_space;
	struct quad key = { (uintptr_t)space + address->in_kernel +
				    2 * (uintptr_t)address->is_return,
			    stack_code_address(address) };
	const uint32_t *cached = quad_map_find(&tally->site_cache, key);

	if (likely(cached)) {
		*site = *cached;
		*lasting = true;
		return NULL;
	}
	TRY(locate_site(tally, task, address, time_ns, site, lasting));
	if (tally->site_cache.count == SITE_CACHE_LIMIT)
		quad_map_free(&tally->site_cache);
	return *lasting ? quad_map_set(&tally->site_cache, key, *site) : NULL;
}

static inline struct sonde_error *descend(struct tally *tally, uint32_t *node, uint32_t site)
{
	struct profile_node child = { *node, site };

	TRY_INDEX(index_map, &tally->node_index, pair_key(*node, site), &tally->tables.nodes, node,
		  child);
	return NULL;
}

/* How many of the stack's outermost frames are on the path already. */
static size_t follow_path(struct tally *tally, const struct task *task, const struct stack *stack,
			  uint32_t root_node)
{
	const struct stack_address *root = vec_last(&stack->addresses);
	size_t limit = MIN(stack->addresses.count, tally->path.count), shared = 0;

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

static struct sonde_error *find_leaf(struct tally *tally, const struct task *task,
				     const struct stack *stack, uint64_t time_ns, struct step *leaf)
{
	const struct stack_address *root = vec_last(&stack->addresses);
	struct step step = { 0 };

	if (stack->truncated && !tally->options->leaf_only)
		TRY(descend(tally, &step.node, TRUNCATED_SITE));

	size_t level = follow_path(tally, task, stack, step.node);
	if (level)
		step = *vec_last(&tally->path);
	for (; level < stack->addresses.count; level++) {
		bool lasting;

		step.address = stack_code_address(root - level);
		step.is_return = (root - level)->is_return;
		TRY(find_site(tally, task, root - level, time_ns, &step.site, &lasting));
		TRY(descend(tally, &step.node, step.site));
		if (lasting && tally->path.count == level)
			TRY(vec_push(&tally->path, step));
	}
	*leaf = step;
	return NULL;
}

static struct sonde_error *count(struct tally *tally, const struct profile_entry *key,
				 uint64_t time_ns, uint64_t period)
{
	uint32_t index;

	TRY_INDEX(entry_map, &tally->entry_index, entry_key(key), &tally->tables.entries, &index,
		  (struct tally_entry){ *key, time_ns, time_ns });

	struct tally_entry *entry = &tally->tables.entries.items[index];
	entry->counted.weight.samples++;
	entry->counted.weight.period += period;
	entry->first_time_ns = MIN(entry->first_time_ns, time_ns);
	entry->last_time_ns = MAX(entry->last_time_ns, time_ns);
	if (!tally->options->keep_samples)
		return NULL;
	return vec_push(&tally->tables.samples, (struct profile_sample){ time_ns, period, index });
}

static struct sonde_error *count_totals(struct tally *tally, const struct sample *sample,
					struct profile_entry key, bool wanted)
{
	const struct meta *meta = tally->recording->meta;

	for (size_t i = 0; i < totals_in_sample(meta, sample); i++) {
		struct increase increase;

		TRY(totals_advance(&tally->totals, meta, sample, i, &increase));
		key.event = increase.event;
		if (increase.period && wanted)
			TRY(count(tally, &key, sample->origin.time_ns, increase.period));
	}
	return NULL;
}

static struct sonde_error *find_branch_site(struct tally *tally, const struct task *task,
					    uint64_t ip, uint64_t time_ns, uint32_t *site)
{
	/* Branches do not say which side they are on. */
	struct stack_address address = { ip, !space_find(task->user_space, ip) &&
						     space_find(task->kernel_space, ip) };
	bool lasting;

	return find_site(tally, task, &address, time_ns, site, &lasting);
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

static struct sonde_error *find_access(struct tally *tally, const struct sample *sample,
				       const struct task *task, uint32_t *index)
{
	struct tally_access access = { sample->data_source };

	if (tally->options->keep_data && sample->address) {
		struct data_site data =
			data_site_locate(tally->recording->replay, task, sample->address);

		access.dso = data.dso;
		access.symbol = data.symbol;
		access.address = data.symbol ? 0 : sample->address;
	}
	TRY_INDEX(access_map, &tally->access_index, access, &tally->tables.accesses, index, access);
	return NULL;
}

static enum stack_extent extent_needed(const struct profile_options *options)
{
	if (!options->leaf_only)
		return STACK_WHOLE;
	return options->count_truncated ? STACK_LEAF_AND_TRUNCATION : STACK_LEAF;
}

struct sonde_error *tally_add(struct tally *tally, const struct sample *sample,
			      struct moment moment, uint64_t first_sample_ns)
{
	const struct profile_options *options = tally->options;
	struct quality *quality = &tally->tables.quality;
	const struct stack *stack;
	struct step leaf;
	const struct origin *origin = &sample->origin;

	if (unlikely(origin->event == NO_EVENT)) {
		quality->stray_samples++;
		return NULL;
	}

	struct task task = replay_task(tally->recording->replay, origin->pid, origin->tid, moment);
	struct profile_task named = { task.pid, task.tid, task.comm };
	struct profile_entry key = { origin->event,
				     .cpu = options->keep_cpus ? origin->cpu : NO_CPU };

	TRY(stack_walk(tally->walker, sample, &task, extent_needed(options), &stack));
	TRY(find_leaf(tally, &task, stack, origin->time_ns, &leaf));
	key.node = leaf.node;
	TRY_INDEX(task_map, &tally->task_index, named, &tally->tables.tasks, &key.task, named);
	quality->samples++;
	quality->truncated_stacks += stack->truncated;
	quality->unresolved_samples += !tally->resolved.items[leaf.site];

	bool wanted = filter_accepts_origin(&options->filter, origin, first_sample_ns);
	if (wanted && options->keep_branches)
		TRY(count_branches(tally, sample, &task, &key));
	if (wanted && options->keep_accesses)
		TRY(find_access(tally, sample, &task, &key.access));
	if (wanted && options->weigh_by_latency)
		return count(tally, &key, origin->time_ns, sample->weight ?: 1);
	if (sample->counters.count)
		return count_totals(tally, sample, key, wanted);
	return wanted ? count(tally, &key, origin->time_ns, sample->period) : NULL;
}

const struct tally_tables *tally_tables(const struct tally *tally)
{
	return &tally->tables;
}

struct tally_mark tally_mark(const struct tally *tally)
{
	const struct tally_tables *tables = &tally->tables;

	return (struct tally_mark){ tables->entries.count, tables->samples.count,
				    tables->branches.count };
}
