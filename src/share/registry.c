#include "share/registry.h"

enum pool_kind {
	POOL_CGROUPS,
	POOL_TREES,
	POOL_SEATS,
	POOL_COUNT,
};

static const struct {
	uint32_t first_index, limit;
	const char *plural;
} pool_kinds[POOL_COUNT] = {
	[POOL_CGROUPS] = { SHARE_CGROUP_ACCOUNTS, SHARE_CGROUP_LIMIT, "cgroups" },
	[POOL_TREES] = { SHARE_TREE_ACCOUNTS, SHARE_TREE_LIMIT, "commands and processes" },
	[POOL_SEATS] = { 0, SHARE_THREAD_LIMIT, "threads" },
};

/* An account or a seat. */
struct slot {
	/* The cgroup's or the thread's ID. */
	uint64_t target;
	/* How often it has been freed, so that an old handle finds nothing. */
	uint32_t serial;
	uint32_t holders;
};

struct pool {
	VEC(struct slot) slots;
	u32_vec free;
	/* Freed since the last flush, so that some CPU may still have them on its list. */
	u32_vec retired;
};

struct share_registry {
	struct share_program *program;
	struct pool pools[POOL_COUNT];
	/* From a cgroup's ID to its slot. */
	struct index_map cgroups;
};

/* A handle is this, as a number. */
struct slot_id {
	uint32_t serial;
	uint16_t kind, index;
};

union handle {
	struct slot_id id;
	uint64_t number;
};

static struct slot *slot_at(struct share_registry *registry, enum pool_kind kind, uint32_t index)
{
	return &registry->pools[kind].slots.items[index];
}

struct sonde_error *share_registry_new(struct share_program *program,
				       struct share_registry **registry)
{
	struct share_registry *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	made->program = program;
	*registry = made;
	return NULL;
}

void share_registry_free(struct share_registry *registry)
{
	for (struct pool *pool = registry->pools; pool < registry->pools + POOL_COUNT; pool++) {
		vec_free(&pool->slots);
		vec_free(&pool->free);
		vec_free(&pool->retired);
	}
	index_map_free(&registry->cgroups);
	free(registry);
}

static void retire(struct share_registry *registry, enum pool_kind kind, uint32_t index)
{
	struct slot *slot = slot_at(registry, kind, index);
	u32_vec *retired = &registry->pools[kind].retired;

	*slot = (struct slot){ .serial = slot->serial + 1 };
	/* allocate() has made the room. */
	retired->items[retired->count++] = index;
}

static bool get_seated_task(struct share_registry *registry, uint32_t index,
			    struct share_task *task)
{
	share_program_get_task(registry->program, slot_at(registry, POOL_SEATS, index)->target,
			       task);
	return task->seat == index + 1;
}

/* The program forgets a thread when it exits, whether or not its readers were closed. */
static void reclaim_seats(struct share_registry *registry)
{
	struct share_task task;

	for (uint32_t i = 0; i < registry->pools[POOL_SEATS].slots.count; i++)
		if (slot_at(registry, POOL_SEATS, i)->holders &&
		    !get_seated_task(registry, i, &task))
			retire(registry, POOL_SEATS, i);
}

static struct sonde_error *allocate(struct share_registry *registry, enum pool_kind kind,
				    uint64_t target, uint32_t *index)
{
	struct pool *pool = &registry->pools[kind];

	if (!pool->free.count && pool->slots.count < pool_kinds[kind].limit) {
		TRY(vec_reserve(&pool->retired, pool->slots.count + 1 - pool->retired.count));
		TRY(vec_reserve(&pool->free, 1));
		TRY(vec_push(&pool->slots, (struct slot){ 0 }));
		pool->free.items[pool->free.count++] = pool->slots.count - 1;
	}
	if (!pool->free.count) {
		if (kind == POOL_SEATS && !pool->retired.count)
			reclaim_seats(registry);
		if (!pool->retired.count)
			return error_new(SONDE_ERROR_LIMIT,
					 "a leader holds at most %u %s, and this one is full",
					 pool_kinds[kind].limit, pool_kinds[kind].plural);
		TRY(share_program_flush(registry->program));
		TRY(vec_append(&pool->free, pool->retired.items, pool->retired.count));
		pool->retired.count = 0;
	}
	*index = pool->free.items[--pool->free.count];
	slot_at(registry, kind, *index)->target = target;
	return NULL;
}

static void vacate(struct share_registry *registry, enum pool_kind kind, uint32_t index)
{
	uint64_t target = slot_at(registry, kind, index)->target;
	struct share_task task;

	if (kind == POOL_TREES) {
		share_program_tree(registry->program, index)->token = 0;
	} else if (kind == POOL_CGROUPS && index_map_remove(&registry->cgroups, target)) {
		share_program_remove_cgroup(registry->program, target);
	} else if (kind == POOL_SEATS && get_seated_task(registry, index, &task)) {
		task.seat = 0;
		error_discard(share_program_set_task(registry->program, target, &task, true));
	}
	retire(registry, kind, index);
}

static struct sonde_error *install_cgroup(struct share_registry *registry, uint32_t index,
					  const struct share_request *request)
{
	struct index_map_entry *entry;

	TRY(index_map_insert(&registry->cgroups, request->target, &entry, NULL));
	entry->value = index;

	struct sonde_error *error = share_program_add_cgroup(registry->program, request->target,
							     SHARE_CGROUP_ACCOUNTS + index);
	if (error)
		index_map_remove(&registry->cgroups, request->target);
	return error;
}

static struct sonde_error *install_seat(struct share_registry *registry, uint32_t index,
					const struct share_request *request)
{
	struct share_task task;
	bool existed = share_program_get_task(registry->program, request->target, &task);

	task.seat = index + 1;
	return share_program_set_task(registry->program, request->target, &task, existed);
}

static struct sonde_error *join_tree(struct share_registry *registry, uint32_t index, uint32_t tid)
{
	uint32_t new_token = share_program_tree(registry->program, index)->token;
	struct share_task task;
	bool existed = share_program_get_task(registry->program, tid, &task);
	uint32_t kept = 0;

	for (uint32_t i = 0; i < task.token_count; i++) {
		uint32_t token = task.tokens[i];

		if (token == new_token)
			return NULL;
		if (share_program_tree(registry->program, SHARE_TOKEN_INDEX(token))->token == token)
			task.tokens[kept++] = token;
	}
	if (kept == SHARE_TREES_PER_TASK)
		return error_new(SONDE_ERROR_LIMIT,
				 "thread %u has %d outside readers, which is the most it can have",
				 tid, SHARE_TREES_PER_TASK);
	task.tokens[kept] = new_token;
	task.token_count = kept + 1;
	return share_program_set_task(registry->program, tid, &task, existed);
}

static struct sonde_error *install_tree(struct share_registry *registry, uint32_t index,
					const struct share_request *request)
{
	/* From 1 up, because no token is 0. */
	uint32_t serial =
		slot_at(registry, POOL_TREES, index)->serial % (UINT32_MAX / SHARE_TREE_LIMIT) + 1;

	*share_program_tree(registry->program, index) =
		(struct share_tree){ SHARE_TOKEN(serial, index), request->inherit != 0,
				     request->waits_for_exec != 0 };
	return join_tree(registry, index, request->target);
}

/* Whether a slot serves @target already. Trees start at different moments, so none is shared. */
static bool find_slot(struct share_registry *registry, enum pool_kind kind, uint64_t target,
		      uint32_t *index)
{
	struct share_task task;

	if (kind == POOL_CGROUPS) {
		const uint32_t *found = index_map_find(&registry->cgroups, target);

		*index = found ? *found : 0;
		return found;
	}
	if (kind == POOL_TREES)
		return false;
	share_program_get_task(registry->program, target, &task);
	*index = task.seat - 1;
	return task.seat;
}

static struct sonde_error *watch(struct share_registry *registry, struct share_holdings *holdings,
				 enum pool_kind kind, const struct share_request *request,
				 struct share_reply *reply)
{
	static typeof(install_tree) *const install[POOL_COUNT] = { install_cgroup, install_tree,
								   install_seat };
	struct sonde_error *error = NULL;
	struct index_map_entry *entry;
	uint32_t index;

	reply->was_watched = find_slot(registry, kind, request->target, &index);
	if (!reply->was_watched) {
		TRY(allocate(registry, kind, request->target, &index));
		error = install[kind](registry, index, request);
	}

	struct slot *slot = slot_at(registry, kind, index);

	reply->handle = (union handle){ .id = { slot->serial, kind, index } }.number;
	reply->index = pool_kinds[kind].first_index + index;
	if (!error)
		error = index_map_insert(&holdings->counts, reply->handle, &entry, NULL);
	if (!error) {
		entry->value++;
		slot->holders++;
	} else if (!slot->holders) {
		vacate(registry, kind, index);
	}
	return error;
}

static void release(struct share_registry *registry, uint64_t handle, uint32_t count)
{
	struct slot_id id = (union handle){ .number = handle }.id;
	struct slot *slot = slot_at(registry, id.kind, id.index);

	if (slot->serial != id.serial)
		return;
	slot->holders -= count;
	if (!slot->holders)
		vacate(registry, id.kind, id.index);
}

/* A client can touch only what it holds. */
static struct sonde_error *change_held(struct share_registry *registry,
				       struct share_holdings *holdings,
				       const struct share_request *request)
{
	uint32_t *count = index_map_find(&holdings->counts, request->handle);
	struct slot_id id = (union handle){ .number = request->handle }.id;

	if (count && request->kind == SHARE_EXTEND_TREE && id.kind == POOL_TREES)
		return join_tree(registry, id.index, request->target);
	if (!count || request->kind != SHARE_UNWATCH)
		return error_new(SONDE_ERROR_USAGE, "the leader does not understand the request");
	if (!--*count)
		index_map_remove(&holdings->counts, request->handle);
	release(registry, request->handle, 1);
	return NULL;
}

struct sonde_error *share_registry_apply(struct share_registry *registry,
					 struct share_holdings *holdings,
					 const struct share_request *request,
					 struct share_reply *reply)
{
	switch (request->kind) {
	case SHARE_WATCH_CGROUP:
		return watch(registry, holdings, POOL_CGROUPS, request, reply);
	case SHARE_WATCH_TREE:
		return watch(registry, holdings, POOL_TREES, request, reply);
	case SHARE_WATCH_THREAD:
		return watch(registry, holdings, POOL_SEATS, request, reply);
	default:
		return change_held(registry, holdings, request);
	}
}

void share_registry_release_all(struct share_registry *registry, struct share_holdings *holdings)
{
	map_for_each (entry, &holdings->counts)
		release(registry, entry->key, entry->value);
	index_map_free(&holdings->counts);
}

static uint32_t count_used(const struct pool *pool)
{
	return pool->slots.count - pool->free.count - pool->retired.count;
}

void share_registry_count(struct share_registry *registry, struct share_status *status)
{
	reclaim_seats(registry);
	status->cgroups = count_used(&registry->pools[POOL_CGROUPS]);
	status->trees = count_used(&registry->pools[POOL_TREES]);
	status->threads = count_used(&registry->pools[POOL_SEATS]);
}
