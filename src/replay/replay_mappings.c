/* Replaying what is mapped: which binary a mapping is of, and what it hides or leaves in place. */
#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"
#include "replay/replay_state.h"

enum {
	SMALL_PAGE_BYTES = 4 << 10
};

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

struct sonde_error *replay_apply_mmap(struct replay *replay, const struct record *record,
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

struct sonde_error *replay_apply_ksymbol(struct replay *replay, const struct record *record,
					 struct moment moment)
{
	struct ksymbol_record symbol;

	TRY(record_decode_ksymbol(record, &symbol));
	if (is_token(symbol.start))
		return define_token(replay, symbol.start, &symbol.rest);

	const char *name = cursor_string(&symbol.rest);
	struct mapping mapping = { symbol.start, end_of(symbol.start, symbol.size_bytes),
				   .in_kernel = true, .is_function = true };

	TRY(cursor_check(&symbol.rest, "a kernel symbol record"));
	if (symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return NULL;
	TRY(intern_string(&replay->whole->strings, name, &mapping.path));
	mapping.dso = mapping.path;
	mapping.type = frame_type_decode(symbol.start, symbol.flags);
	return add_mapping(replay, KERNEL_ID, &mapping, moment);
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

struct sonde_error *replay_inherit_mappings(struct replay *replay, int32_t pid, int32_t parent_pid,
					    struct moment moment)
{
	const struct space *inherited = history_get(&replay->spaces, parent_pid, MOMENT_LATEST);

	TRY(history_set(&replay->spaces, pid, moment, inherited));
	return index_map_find(&replay->jit_users, parent_pid)
		       ? fork_jit_code(replay, inherited, pid, moment)
		       : NULL;
}
