#include "record/excerpt.h"

#include "binary/binary.h"

/* No architecture has code here, so a binary's place hides nothing that stays where it was. */
#define FIRST_PLACE UINT64_C(0x4000000000000000)
#define PLACE_BYTES (UINT64_C(1) << 40)

enum {
	/* They end below the tokens of managed frames. */
	PLACE_COUNT = 1 << 20
};

static void forget_process(struct excerpt *excerpt, int32_t pid)
{
	described_vec *mappings = excerpt_map_find(&excerpt->processes, pid);

	if (!mappings)
		return;
	vec_free(mappings);
	excerpt_map_remove(&excerpt->processes, pid);
}

struct sonde_error *excerpt_follow(struct excerpt *excerpt, const struct record *record)
{
	struct task_record fork;
	struct comm_record comm;

	if (record->type == PERF_RECORD_FORK) {
		TRY(record_decode_task(record, &fork));
		if (fork.pid == fork.tid)
			forget_process(excerpt, fork.pid);
	} else if (record->type == PERF_RECORD_COMM) {
		TRY(record_decode_comm(record, &comm));
		if (comm.exec)
			forget_process(excerpt, comm.pid);
	}
	return NULL;
}

static struct sonde_error *add_name(struct excerpt *excerpt, const struct builder *builder,
				    const struct comm_record *comm)
{
	struct name_hash_map_entry *entry;

	if (!comm->name)
		return NULL;
	TRY(name_hash_map_insert(&excerpt->names, comm->tid, &entry, NULL));

	uint64_t hash = hash_combine(hash_string(comm->name), comm->pid);

	if (entry->value != hash)
		build_comm(builder, comm);
	entry->value = hash;
	return NULL;
}

struct sonde_error *excerpt_add_task(struct excerpt *excerpt, const struct builder *builder,
				     const struct task *task, const char *leader_name)
{
	struct excerpt_map_entry *entry;
	int32_t pid = task->pid;
	bool is_new;

	/* At the very end of its exit, a thread has no number any more. */
	if (pid <= 0 || task->tid <= 0)
		return NULL;
	TRY(excerpt_map_insert(&excerpt->processes, pid, &entry, &is_new));
	if (is_new) {
		/* With this, a reader drops the name and the mappings that the number had. */
		build_fork(builder, &(struct task_record){ .pid = pid, .tid = pid });
		name_hash_map_remove(&excerpt->names, pid);
	}
	TRY(add_name(excerpt, builder, &(struct comm_record){ pid, pid, leader_name }));
	return add_name(excerpt, builder, &(struct comm_record){ pid, task->tid, task->comm });
}

static const struct described_mapping *find_described(const described_vec *described,
						      uint64_t address)
{
	for (size_t i = described->count; i--;)
		if (address >= described->items[i].start && address < described->items[i].end)
			return &described->items[i];
	return NULL;
}

/* JIT code is named by its address, and the kernel's is the same for all processes. */
static uint64_t choose_shift(const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	uint64_t size_bytes = mapping->end - mapping->start;

	if (!binary || mapping->in_kernel || binary_get_kind(binary) != BINARY_ELF ||
	    binary_index(binary) >= PLACE_COUNT || size_bytes > PLACE_BYTES ||
	    mapping->file_offset > PLACE_BYTES - size_bytes)
		return 0;
	return FIRST_PLACE + binary_index(binary) * PLACE_BYTES + mapping->file_offset -
	       mapping->start;
}

static void describe(const struct builder *builder, int32_t pid, const struct mapping *mapping,
		     uint64_t shift, const struct mmap_record *file)
{
	struct mmap_record mmap = file ? *file : (struct mmap_record){ 0 };

	if (mapping->is_function) {
		build_kernel_symbol(builder, &(struct kernel_symbol){ mapping->start,
								      mapping->end - mapping->start,
								      PERF_RECORD_KSYMBOL_TYPE_OOL,
								      .name = mapping->path });
		return;
	}
	mmap.pid = mapping->in_kernel ? NO_PID : pid;
	mmap.tid = mapping->in_kernel ? 0 : pid;
	mmap.start = mapping->start + shift;
	mmap.size_bytes = mapping->end - mapping->start;
	mmap.file_offset = mapping->file_offset;
	mmap.path = mapping->path;
	mmap.in_kernel = mapping->in_kernel;
	mmap.executable = mapping->binary;
	build_mmap(builder, &mmap);
}

void excerpt_add_mapping(struct excerpt *excerpt, const struct builder *builder, int32_t pid,
			 uint64_t address, const struct mapping *mapping,
			 const struct mmap_record *file)
{
	described_vec *described =
		mapping->in_kernel ? &excerpt->kernel : excerpt_map_find(&excerpt->processes, pid);
	struct described_mapping wanted = {
		mapping->start,
		mapping->end,
		mapping->file_offset,
		mapping->binary ? (uintptr_t)mapping->binary : hash_string(mapping->path),
	};

	if (!described)
		return;

	const struct described_mapping *known = find_described(described, address);

	if (known && !memcmp(known, &wanted, offsetof(struct described_mapping, shift)))
		return;
	wanted.shift = choose_shift(mapping);
	builder->out->failed |= error_discard(vec_push(described, wanted));
	describe(builder, pid, mapping, wanted.shift, file);
}

void excerpt_move_stack(const struct excerpt *excerpt, int32_t pid, uint64_t *addresses,
			size_t count)
{
	const described_vec *described = excerpt_map_find(&excerpt->processes, pid);
	bool is_return = false;

	for (size_t i = 0; described && i < count; i++) {
		bool is_marker = addresses[i] >= (uint64_t)PERF_CONTEXT_MAX;
		/* A call may be the last instruction of its mapping. */
		const struct described_mapping *holder =
			is_marker ? NULL : find_described(described, addresses[i] - is_return);

		if (holder)
			addresses[i] += holder->shift;
		is_return = !is_marker;
	}
}

void excerpt_free(struct excerpt *excerpt)
{
	map_for_each (entry, &excerpt->processes)
		vec_free(&entry->value);
	excerpt_map_free(&excerpt->processes);
	vec_free(&excerpt->kernel);
	name_hash_map_free(&excerpt->names);
}
