#include "replay/replay.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"

/* The kernel's address space is kept as that of a process with an impossible id. */
enum {
	KERNEL_ID = INT32_MIN,
	IDLE_TID = 0
};

DEFINE_MAP(build_id_map, const char *, struct build_id, hash_string, equal_string)

struct replay {
	const struct meta *meta;
	struct binary_set *binaries;
	struct binary *kernel;
	const char *first_program;

	/* From tids to names, and from pids to address spaces. */
	struct history comms;
	struct history spaces;
	/* The pids that have had JIT code, so that other forks need not look for any. */
	struct index_map jit_users;

	/* The meta's table of build IDs by path, as far as it has been seen. */
	struct build_id_map build_ids;
	size_t indexed_binaries;
	struct build_id kernel_build_id;

	struct losses losses;
	uint64_t lost_by_event;
	struct intern_table strings;
	struct arena arena;
};

static struct sonde_error *set_comm(struct replay *replay, int32_t tid, const char *name,
				    struct moment moment)
{
	TRY(intern_string(&replay->strings, name, &name));
	return history_set(&replay->comms, tid, moment, name);
}

struct sonde_error *replay_new(const struct meta *meta, struct binary_set *binaries,
			       struct replay **result)
{
	CLEANUP(replay_freep) struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return error_no_memory();
	replay->meta = meta;
	replay->binaries = binaries;
	TRY(set_comm(replay, IDLE_TID, "swapper", (struct moment){ 0 }));
	*result = TAKE(replay);
	return NULL;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	history_free(&replay->comms);
	history_free(&replay->spaces);
	index_map_free(&replay->jit_users);
	build_id_map_free(&replay->build_ids);
	intern_table_free(&replay->strings);
	arena_free(&replay->arena);
	free(replay);
}

static bool names_kernel_image(const char *path)
{
	return text_starts_with(path, "[kernel.kallsyms]");
}

static struct sonde_error *index_build_ids(struct replay *replay)
{
	for (; replay->indexed_binaries < replay->meta->binaries.count;
	     replay->indexed_binaries++) {
		const struct meta_binary *binary =
			&replay->meta->binaries.items[replay->indexed_binaries];

		/* Where perf found a vmlinux, it lists the kernel under that file's name. */
		if (binary->in_kernel &&
		    (names_kernel_image(binary->path) ||
		     text_starts_with(path_last_part(binary->path), "vmlinux")))
			replay->kernel_build_id = binary->build_id;
		TRY(build_id_map_set(&replay->build_ids, binary->path, binary->build_id));
	}
	return NULL;
}

static struct sonde_error *find_binary(struct replay *replay, const struct mmap_record *mmap,
				       uint64_t time_ns, struct binary **binary)
{
	struct binary_key key = {
		.path = mmap->path,
		.build_id = mmap->build_id,
		.in_kernel = mmap->in_kernel,
		.inode = mmap->inode,
		.inode_generation = mmap->inode_generation,
		.time_ns = time_ns,
		.pid = mmap->pid,
		.start = mmap->start,
		.size_bytes = mmap->size_bytes,
		.offset = mmap->file_offset,
	};

	TRY(index_build_ids(replay));
	const struct build_id *listed = mmap->in_kernel && names_kernel_image(mmap->path)
						? &replay->kernel_build_id
						: build_id_map_find(&replay->build_ids, mmap->path);
	if (!key.build_id.size && listed)
		key.build_id = *listed;
	return binary_set_get(replay->binaries, &key, binary);
}

static struct sonde_error *add_mapping(struct replay *replay, int32_t id,
				       const struct mapping *mapping, struct moment moment)
{
	const struct space *space = history_get(&replay->spaces, id, MOMENT_LATEST);

	/* JIT compilers announce the same memory again whenever they change its protection. */
	if (mapping->start >= mapping->end || space_holds(space, mapping))
		return NULL;

	const struct mapping *kept = arena_copy(&replay->arena, mapping, sizeof(*mapping));
	if (!kept)
		return error_no_memory();
	TRY(space_add(&space, kept, &replay->arena));
	return history_set(&replay->spaces, id, moment, space);
}

static uint64_t end_of(uint64_t start, uint64_t size_bytes)
{
	return size_bytes > UINT64_MAX - start ? UINT64_MAX : start + size_bytes;
}

static bool is_jit(const struct mapping *mapping)
{
	return mapping->binary && binary_get_kind(mapping->binary) == BINARY_JIT;
}

static bool is_guest(const struct record *record)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

/* Memory that is shared but anonymous has an inode too. */
static uint64_t identify_file(const struct mmap_record *mmap)
{
	uint64_t device = (uint64_t)mmap->device_major << 32 | mmap->device_minor;

	return mmap->inode ? hash_combine(hash_u64(device), mmap->inode) : hash_string(mmap->path);
}

static struct sonde_error *apply_mmap(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct mmap_record mmap;

	TRY(record_decode_mmap(record, &mmap));
	if (is_guest(record))
		return NULL;

	struct mapping mapping = { mmap.start, end_of(mmap.start, mmap.size_bytes),
				   mmap.file_offset, .in_kernel = mmap.in_kernel };
	TRY(intern_string(&replay->strings, mmap.path, &mapping.path));
	mapping.dso = path_last_part(mapping.path);
	mapping.shared_file = mmap.shared ? identify_file(&mmap) : 0;
	if (mmap.executable && replay->binaries) {
		TRY(find_binary(replay, &mmap, moment.time_ns, &mapping.binary));
		mapping.dso = binary_name(mapping.binary);
	}
	if (is_jit(&mapping)) {
		mapping.file_offset = mapping.start;
		TRY(index_map_set(&replay->jit_users, mmap.pid, true));
	}
	if (mmap.in_kernel && names_kernel_image(mmap.path)) {
		replay->kernel = mapping.binary;
		/* A recorder that may not see kernel addresses gives no range at all. */
		if (!mapping.end)
			mapping.end = UINT64_MAX;
	}
	return add_mapping(replay, mmap.in_kernel ? KERNEL_ID : mmap.pid, &mapping, moment);
}

static struct sonde_error *apply_kernel_symbol(struct replay *replay, const struct record *record,
					       struct moment moment)
{
	struct cursor body = record_body(record);
	struct mapping mapping = { .start = cursor_u64(&body),
				   .in_kernel = true,
				   .is_function = true };

	mapping.end = end_of(mapping.start, cursor_u32(&body));
	cursor_u16(&body);
	uint16_t flags = cursor_u16(&body);
	const char *name = cursor_string(&body);
	TRY(cursor_check(&body, "a kernel symbol record"));
	if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return NULL;
	TRY(intern_string(&replay->strings, name, &mapping.path));
	mapping.dso = mapping.path;
	mapping.type = frame_type_decode(mapping.start, flags);
	return add_mapping(replay, KERNEL_ID, &mapping, moment);
}

static struct sonde_error *apply_comm(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct comm_record comm;

	TRY(record_decode_comm(record, &comm));
	if (comm.exec && !replay->first_program)
		TRY(intern_string(&replay->strings, comm.name, &replay->first_program));
	if (comm.exec)
		TRY(history_set(&replay->spaces, comm.pid, moment, NULL));
	return set_comm(replay, comm.tid, comm.name, moment);
}

/* A child goes on to generate code of its own in the memory that it inherits. */
static struct sonde_error *fork_jit_code(struct replay *replay, const struct space *inherited,
					 int32_t pid, struct moment moment)
{
	for (struct mapping mapping = { 0 }; space_next(inherited, mapping.end, &mapping);) {
		if (!is_jit(&mapping))
			continue;
		TRY(binary_fork(mapping.binary, pid, moment.time_ns, &mapping.binary));
		mapping.dso = binary_name(mapping.binary);
		TRY(add_mapping(replay, pid, &mapping, moment));
	}
	return index_map_set(&replay->jit_users, pid, true);
}

static struct sonde_error *apply_fork(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	TRY(history_set(&replay->comms, fork.tid, moment,
			history_get(&replay->comms, fork.parent_tid, MOMENT_LATEST)));
	if (fork.pid == fork.parent_pid || fork.pid != fork.tid)
		return NULL;

	/* That flag marks a process which ran already, and whose own mappings follow. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return history_set(&replay->spaces, fork.pid, moment, NULL);

	const struct space *inherited =
		history_get(&replay->spaces, fork.parent_pid, MOMENT_LATEST);
	TRY(history_set(&replay->spaces, fork.pid, moment, inherited));
	if (!index_map_find(&replay->jit_users, fork.parent_pid))
		return NULL;
	return fork_jit_code(replay, inherited, fork.pid, moment);
}

static struct sonde_error *apply_lost(struct replay *replay, const struct record *record)
{
	struct origin origin;
	uint64_t count;

	TRY(record_decode_lost(record, &count));
	TRY(record_decode_origin(replay->meta, record, &origin));
	/* Recorders end with each event's total, untimed, which repeats what the rings reported. */
	if (record->type == PERF_RECORD_LOST_SAMPLES && !origin.time_ns)
		replay->lost_by_event += count;
	else
		replay->losses.lost_samples += count;
	return NULL;
}

bool replay_wants(uint32_t record_type)
{
	const uint64_t wanted = 1 << PERF_RECORD_MMAP | 1 << PERF_RECORD_MMAP2 |
				1 << PERF_RECORD_KSYMBOL | 1 << PERF_RECORD_COMM |
				1 << PERF_RECORD_FORK | 1 << PERF_RECORD_LOST |
				1 << PERF_RECORD_LOST_SAMPLES | 1 << PERF_RECORD_THROTTLE;

	return record_type < RECORD_FIRST_USER_TYPE && (wanted >> record_type & 1);
}

struct sonde_error *replay_apply(struct replay *replay, const struct record *record,
				 struct moment moment)
{
	/* Exits are not applied: a thread is still sampled after its exit record. */
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(replay, record, moment);
	case PERF_RECORD_KSYMBOL:
		return apply_kernel_symbol(replay, record, moment);
	case PERF_RECORD_COMM:
		return apply_comm(replay, record, moment);
	case PERF_RECORD_FORK:
		return apply_fork(replay, record, moment);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return apply_lost(replay, record);
	case PERF_RECORD_THROTTLE:
		replay->losses.throttles++;
		return NULL;
	default:
		return NULL;
	}
}

struct task replay_task(const struct replay *replay, int32_t pid, int32_t tid, struct moment moment)
{
	return (struct task){
		.pid = pid,
		.tid = tid,
		.comm = history_get(&replay->comms, tid, moment),
		.user_space = history_get(&replay->spaces, pid, moment),
		.kernel_space = history_get(&replay->spaces, KERNEL_ID, moment),
	};
}

const char *replay_first_comm(const struct replay *replay, int32_t tid)
{
	return history_first(&replay->comms, tid);
}

const char *replay_first_program(const struct replay *replay)
{
	return replay->first_program;
}

struct binary *replay_kernel(const struct replay *replay)
{
	return replay->kernel;
}

struct losses replay_losses(const struct replay *replay)
{
	struct losses losses = replay->losses;

	losses.lost_samples = MAX(losses.lost_samples, replay->lost_by_event);
	return losses;
}
