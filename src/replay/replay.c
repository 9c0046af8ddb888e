#include "replay/replay.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"

/* The kernel's address space is kept as that of a process with an impossible id. */
enum {
	KERNEL_ID = INT32_MIN,
	IDLE_TID = 0
};

enum {
	SMALL_PAGE_BYTES = 4 << 10,
	/* Each event that tracks tasks reports a fork, with its own reading of the clock. */
	SAME_FORK_NS = 1000000,
};

DEFINE_MAP(build_id_map, const char *, struct build_id, hash_string, equal_string)
DEFINE_MAP(cgroup_map, uint64_t, const char *, hash_u64, equal_u64)

struct replay {
	const struct meta *meta;
	struct binary_set *binaries;
	struct binary *kernel;
	const char *first_program;
	/* Itself, unless it is a part. Only a part has the other two. */
	struct replay *whole;
	const struct binary_options *options;
	struct generation generation;

	/* From tids to names, and from pids to address spaces. */
	struct history comms;
	struct history spaces;
	/* From pids to a struct program_run, and from the IDs of cgroups to their paths. */
	struct history programs;
	struct cgroup_map cgroups;
	/* From each tid that was used again to a uint16_t, its generation. */
	struct history reuses;
	/* For each tid that has had an exit: whether no fork has come since. */
	struct index_map is_free;
	/* The pids that have had JIT code, so that other forks need not look for any. */
	struct index_map jit_users;
	struct token_map tokens;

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
	TRY(intern_string(&replay->whole->strings, name, &name));
	return history_set(&replay->comms, tid, moment, name);
}

static struct sonde_error *make_replay(const struct replay *start, struct replay **result)
{
	CLEANUP(replay_freep) struct replay *replay = malloc(sizeof(*replay));

	if (!replay)
		return error_no_memory();
	*replay = *start;
	replay->whole = replay->whole ?: replay;
	TRY(set_comm(replay, IDLE_TID, "swapper", (struct moment){ 0 }));
	*result = TAKE(replay);
	return NULL;
}

struct sonde_error *replay_new(const struct meta *meta, struct binary_set *binaries,
			       struct replay **replay)
{
	return make_replay(&(struct replay){ meta, binaries }, replay);
}

struct sonde_error *replay_new_part(struct replay *whole, const struct meta *meta,
				    const struct binary_options *options, struct replay **part)
{
	return make_replay(
		&(struct replay){ meta, whole->binaries, .whole = whole, .options = options },
		part);
}

void replay_set_generation(struct replay *part, struct generation generation)
{
	part->generation = generation;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	history_free(&replay->comms);
	history_free(&replay->spaces);
	history_free(&replay->programs);
	cgroup_map_free(&replay->cgroups);
	history_free(&replay->reuses);
	index_map_free(&replay->is_free);
	index_map_free(&replay->jit_users);
	token_map_free(&replay->tokens);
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
		.options = replay->options,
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

	const struct mapping *kept = arena_copy(&replay->whole->arena, mapping, sizeof(*mapping));
	if (!kept)
		return error_no_memory();
	TRY(space_add(&space, kept, &replay->whole->arena));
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

/* perf, and version 1, give a module the size of its code and data, though those may lie apart. */
static void end_at_next_module(const struct replay *replay, struct mapping *module)
{
	const struct space *space = history_get(&replay->spaces, KERNEL_ID, MOMENT_LATEST);

	for (struct mapping next = { .end = module->start };
	     space_next(space, next.end, &next) && next.start < module->end;)
		if (next.start > module->start && next.binary != replay->kernel)
			module->end = next.start;
}

static bool is_elf(const struct mapping *mapping)
{
	return mapping->binary && binary_get_kind(mapping->binary) == BINARY_ELF;
}

/* The program lies below its libraries. */
static bool is_program(const struct space *space, const struct binary *binary)
{
	struct mapping lowest = { 0 };

	while (space_next(space, lowest.end, &lowest) && !is_elf(&lowest))
		continue;
	return lowest.binary == binary;
}

/*
 * Whether anonymous @memory that is put over @code holds a copy of it, as when a program moves
 * itself to huge pages. Nothing is recorded when a library is unloaded and its place is reused, so
 * for a library the fit must be too good for chance.
 */
static bool holds_copy(const struct space *space, const struct mapping *memory,
		       const struct mapping *code)
{
	if (!is_elf(code))
		return false;
	if (memory->start == code->start && memory->end == code->end &&
	    code->end - code->start > SMALL_PAGE_BYTES)
		return true;
	if (!((memory->start | memory->end) % HUGE_PAGE_BYTES) && memory->start >= code->start &&
	    memory->end <= code->end)
		return true;
	return is_program(space, code->binary);
}

static struct sonde_error *add_anonymous(struct replay *replay, int32_t pid,
					 const struct mapping *memory, struct moment moment)
{
	const struct space *before = history_get(&replay->spaces, pid, MOMENT_LATEST);

	TRY(add_mapping(replay, pid, memory, moment));
	for (struct mapping code = { .end = memory->start };
	     space_next(before, code.end, &code) && code.start < memory->end;)
		if (holds_copy(before, memory, &code))
			TRY(add_mapping(replay, pid, &code, moment));
	return NULL;
}

static struct sonde_error *apply_mmap(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	CLEANUP(buffer_free) struct buffer library_path = { 0 };
	struct mmap_record mmap;

	TRY(record_decode_mmap(record, &mmap));
	if (is_guest(record))
		return NULL;
	if (mmap.executable && replay->binaries && !replay->options)
		binary_set_look_into_apk(replay->binaries, mmap.path, &mmap.file_offset,
					 &library_path);
	if (library_path.bytes.count)
		mmap.path = buffer_string(&library_path);
	/* An interpreted frame's address is in a dex file, which is mapped as data. */
	mmap.executable |= replay->meta->has_java && !binary_path_is_anonymous(mmap.path);

	struct mapping mapping = { mmap.start, end_of(mmap.start, mmap.size_bytes),
				   mmap.file_offset, .in_kernel = mmap.in_kernel };
	TRY(intern_string(&replay->whole->strings, mmap.path, &mapping.path));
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
	if (mmap.in_kernel && !names_kernel_image(mmap.path) && !moment.time_ns)
		end_at_next_module(replay, &mapping);
	if (!mmap.in_kernel && !is_elf(&mapping) && binary_path_is_anonymous(mmap.path))
		return add_anonymous(replay, mmap.pid, &mapping, moment);
	return add_mapping(replay, mmap.in_kernel ? KERNEL_ID : mmap.pid, &mapping, moment);
}

/* A token has one meaning at all times. */
static struct sonde_error *define_token(struct replay *replay, uint64_t token,
					struct cursor *fields)
{
	struct managed_frame frame = managed_frame_decode(fields);

	TRY(cursor_check(fields, "the definition of a frame"));
	if (token_map_find(&replay->tokens, token))
		return NULL;
	TRY(intern_string(&replay->whole->strings, frame.function, &frame.function));
	TRY(intern_string(&replay->whole->strings, frame.module, &frame.module));
	TRY(intern_string(&replay->whole->strings, frame.file, &frame.file));

	const struct managed_frame *kept = arena_copy(&replay->arena, &frame, sizeof(frame));

	return kept ? token_map_set(&replay->tokens, token, kept) : error_no_memory();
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
	if (is_token(mapping.start))
		return define_token(replay, mapping.start, &body);
	const char *name = cursor_string(&body);
	TRY(cursor_check(&body, "a kernel symbol record"));
	if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return NULL;
	TRY(intern_string(&replay->whole->strings, name, &mapping.path));
	mapping.dso = mapping.path;
	mapping.type = frame_type_decode(mapping.start, flags);
	return add_mapping(replay, KERNEL_ID, &mapping, moment);
}

static struct sonde_error *apply_cgroup(struct replay *replay, const struct record *record)
{
	struct cursor body = record_body(record);
	uint64_t id = cursor_u64(&body);
	const char *path = cursor_string(&body);

	TRY(cursor_check(&body, "a cgroup record"));
	TRY(intern_string(&replay->whole->strings, path, &path));
	return cgroup_map_set(&replay->cgroups, id, path);
}

static struct sonde_error *set_program(struct replay *replay, int32_t pid, struct program_run run,
				       struct moment moment)
{
	const struct program_run *kept = arena_copy(&replay->arena, &run, sizeof(run));

	return kept ? history_set(&replay->programs, pid, moment, kept) : error_no_memory();
}

static struct sonde_error *apply_comm(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct comm_record comm;

	TRY(record_decode_comm(record, &comm));
	if (comm.exec && !replay->first_program)
		TRY(intern_string(&replay->whole->strings, comm.name, &replay->first_program));
	if (comm.exec) {
		TRY(history_set(&replay->spaces, comm.pid, moment, NULL));
		TRY(set_program(replay, comm.pid, (struct program_run){ comm.pid, moment.time_ns },
				moment));
	}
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

static uint16_t generation_at(const struct replay *replay, int32_t id, struct moment moment)
{
	const uint16_t *generation = history_get(&replay->reuses, id, moment);

	return generation ? *generation : 0;
}

/* The thread keeps its name and mappings, since it is still sampled after this record. */
static struct sonde_error *apply_exit(struct replay *replay, const struct record *record)
{
	struct task_record exit;

	TRY(record_decode_task(record, &exit));
	return index_map_set(&replay->is_free, (uint32_t)exit.tid, true);
}

/*
 * A thread that starts while the recorder lists the running ones is announced twice, the first
 * time with no time, and is one thread. Otherwise a second fork tells even if the exit was lost.
 */
static struct sonde_error *note_reuse(struct replay *replay, int32_t tid, struct moment moment)
{
	uint32_t *is_free = index_map_find(&replay->is_free, (uint32_t)tid);
	uint64_t named_ns = history_last_change_ns(&replay->comms, tid);

	if (is_free && *is_free)
		*is_free = false;
	else if (!named_ns || moment.time_ns < named_ns + SAME_FORK_NS)
		return NULL;

	uint16_t generation = generation_at(replay, tid, MOMENT_LATEST) + 1;
	const uint16_t *kept = arena_copy(&replay->arena, &generation, sizeof(generation));

	return kept ? history_set(&replay->reuses, tid, moment, kept) : error_no_memory();
}

static struct sonde_error *apply_fork(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC))
		TRY(note_reuse(replay, fork.tid, moment));
	TRY(history_set(&replay->comms, fork.tid, moment,
			history_get(&replay->comms, fork.parent_tid, MOMENT_LATEST)));
	if (fork.pid == fork.parent_pid || fork.pid != fork.tid)
		return NULL;

	/* That flag marks a process which ran already, and whose own mappings follow. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return history_set(&replay->spaces, fork.pid, moment, NULL);
	TRY(set_program(replay, fork.pid, replay_program(replay, fork.parent_pid, MOMENT_LATEST),
			moment));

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
				1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT |
				1 << PERF_RECORD_LOST | 1 << PERF_RECORD_LOST_SAMPLES |
				1 << PERF_RECORD_THROTTLE | 1 << PERF_RECORD_CGROUP;

	return record_type < RECORD_FIRST_USER_TYPE && (wanted >> record_type & 1);
}

struct sonde_error *replay_apply(struct replay *replay, const struct record *record,
				 struct moment moment)
{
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
	case PERF_RECORD_EXIT:
		return apply_exit(replay, record);
	case PERF_RECORD_CGROUP:
		return apply_cgroup(replay, record);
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
	struct task task = {
		.pid = pid,
		.tid = tid,
		.comm = history_get(&replay->comms, tid, moment),
		.user_space = history_get(&replay->spaces, pid, moment),
		.kernel_space = history_get(&replay->spaces, KERNEL_ID, moment),
		.tokens = replay->whole->tokens.count ? &replay->whole->tokens : NULL,
		.generation = replay->generation,
	};

	if (unlikely(replay->reuses.changes.count) && !replay->options)
		task.generation = (struct generation){ generation_at(replay, pid, moment),
						       generation_at(replay, tid, moment) };
	return task;
}

const char *replay_first_comm(const struct replay *replay, int32_t tid)
{
	/* By the time that this is asked, the sample may be of another part. */
	return replay->options ? NULL : history_first(&replay->comms, tid);
}

struct program_run replay_program(const struct replay *replay, int32_t pid, struct moment moment)
{
	const struct program_run *run = history_get(&replay->programs, pid, moment);

	return run ? *run : (struct program_run){ pid };
}

const char *replay_cgroup(const struct replay *replay, uint64_t id)
{
	const char **path = cgroup_map_find(&replay->cgroups, id);

	return path ? *path : NULL;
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
	struct losses losses = replay->whole->losses;

	losses.lost_samples = MAX(losses.lost_samples, replay->lost_by_event);
	return losses;
}
