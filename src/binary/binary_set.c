/* Telling from mmap records which mappings are of the same code, and what it is called. */
#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/internal.h"
#include "binary/twins.h"
#include "perfdata/meta.h"

#define KERNEL_NAME "[kernel.kallsyms]"

static struct sonde_error *index_listed(struct binary_set *set, const struct meta *meta)
{
	vec_for_each (file, &meta->files)
		TRY(listed_map_set(&set->listed,
				   file->kind == META_FILE_KERNEL ? KERNEL_NAME : file->path,
				   file));
	return NULL;
}

struct sonde_error *binary_set_new(const struct binary_options *options, struct binary_set **set)
{
	*set = malloc(sizeof(**set));
	if (!*set)
		return error_no_memory();
	**set = (struct binary_set){
		.options = *options,
		.search = { options->symfs, options->store, options->notes, options->offline,
			    options->files_used },
		.missing.lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	struct sonde_error *error =
		options->simpleperf ? index_listed(*set, options->simpleperf) : NULL;

	if (error)
		binary_set_free(TAKE(*set));
	return error;
}

static void binary_release(struct binary *binary)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary->frames); i++)
		frame_index_close(&binary->frames[i]);
	if (binary->debug != binary->code)
		elf_file_close(binary->debug);
	elf_file_close(binary->code);
	free(binary->code_failure);
	elf_file_close(binary->symbol_file);
	elf_file_close(binary->mini_debug_info);
	found_file_close(&binary->found);
	symbol_table_free(&binary->symbols.table);
	symbol_table_free(&binary->symbols.markers);
	symbol_table_free(&binary->listed_symbols);
	overloads_free(&binary->overloads);
	namesakes_free(&binary->namesakes);
	twins_free(&binary->folding);
	kallsyms_free(&binary->kallsyms);
	kcore_close(&binary->memory.image);
	free(binary->memory.failure);
	jit_table_free(&binary->jit.table);
	mapped_file_close(&binary->jit.dump);
	symbol_map_free(&binary->unnamed);
	vec_free(&binary->recorded.functions);
	vec_free(&binary->recorded.segments);
	arena_free(&binary->arena);
}

void binary_set_free(struct binary_set *set)
{
	if (!set)
		return;
	vec_for_each (binary, &set->binaries)
		binary_drop_source_ahead(*binary);
	vec_for_each (binary, &set->binaries)
		binary_release(*binary);
	vec_free(&set->binaries);
	vec_free(&set->spares);
	vec_free(&set->missing.binaries);
	binary_map_free(&set->by_identity);
	listed_map_free(&set->listed);
	kernel_map_free(&set->kernels);
	buffer_free(&set->identity);
	arena_free(&set->arena);
	free(set);
}

void binary_set_load_all(struct binary_set *set)
{
	vec_for_each (binary, &set->binaries) {
		if ((*binary)->jit.is_forgotten)
			continue;
		binary_load_symbols(*binary);
		binary_debug_file(*binary);
	}
}

/* "ext4.ko" or "ext4.ko.xz". Returns the length of "ext4", or 0 for any other file. */
static size_t module_name_length(const char *file_name)
{
	const char *suffix = strstr(file_name, ".ko");

	return suffix && (!suffix[3] || suffix[3] == '.') ? suffix - file_name : 0;
}

static enum binary_kind kind_of(const struct binary_key *key)
{
	const char *name = path_last_part(key->path);

	if (key->in_kernel) {
		if (text_starts_with(key->path, "[guest.kernel"))
			return BINARY_OTHER;
		return text_starts_with(key->path, "[kernel.kallsyms") ||
				       text_starts_with(name, "vmlinux")
			       ? BINARY_KERNEL
			       : BINARY_MODULE;
	}
	/* A program can be run from a memfd too. */
	if (binary_path_is_anonymous(key->path) && !key->build_id.size)
		return BINARY_JIT;
	if (text_starts_with(key->path, "[vdso"))
		return BINARY_VDSO;
	return key->path[0] == '[' ? BINARY_OTHER : BINARY_ELF;
}

static const struct meta_file *find_listed(const struct binary_set *set, enum binary_kind kind,
					   const char *path)
{
	const struct meta_file **file =
		listed_map_find(&set->listed, kind == BINARY_KERNEL ? KERNEL_NAME : path);

	return file ? *file : NULL;
}

/* What is listed may be in no ELF file, whatever its path suggests. */
static enum binary_kind kind_of_listed(const struct meta_file *file, enum binary_kind by_path)
{
	if (file->jit_cache || file->kind == META_FILE_DEX)
		return BINARY_ART;
	return file->kind == META_FILE_PERF_MAP ? BINARY_OTHER : by_path;
}

/* Code is the same in two parts only if something more than its path and place says so. */
static void describe_part(enum binary_kind kind, const struct binary_key *key,
			  struct buffer *identity)
{
	if (kind == BINARY_JIT)
		buffer_printf(identity, "file %" PRIu32 " ", key->options->part.file);
	else if (key->in_kernel)
		buffer_printf(identity, "boot %" PRIu32 " ", key->options->part.boot);
	else if (!key->build_id.size)
		buffer_printf(identity, "run %" PRIx64 " ", key->options->recording_id);
}

/* Text that is equal for two mappings exactly if they are of the same code. */
static void describe_identity(enum binary_kind kind, const struct binary_key *key,
			      struct buffer *identity)
{
	char id[BUILD_ID_TEXT_BYTES];

	buffer_clear(identity);
	if (key->options)
		describe_part(kind, key, identity);
	if (kind == BINARY_JIT) {
		buffer_printf(identity, "jit %" PRIu32, key->pid);
		return;
	}
	buffer_printf(identity, "%d %s ", kind, build_id_format(&key->build_id, id));
	if (key->in_kernel)
		buffer_printf(identity, "%" PRIx64 " %" PRIx64, key->start, key->offset);
	else if (kind == BINARY_VDSO) /* 32-bit processes have their own. */
		buffer_printf(identity, "%d", key->start > UINT32_MAX);
	else if (!key->build_id.size)
		buffer_printf(identity, "%" PRIx64 " %" PRIx64, key->inode, key->inode_generation);
	buffer_printf(identity, " %s", key->path);
}

static const char *name_module(struct arena *arena, const char *path)
{
	const char *file_name = path_last_part(path);
	size_t length = module_name_length(file_name);

	if (!length)
		return file_name;

	char *name = arena_printf(arena, "[%.*s]", (int)length, file_name);

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

/* Gives @binary strings of its own. False if memory runs out. */
static bool name_binary(struct arena *arena, struct binary *binary)
{
	struct binary_key *key = &binary->key;
	size_t length = strlen(key->path);

	if (binary->kind == BINARY_JIT) {
		struct jit_source *jit = &binary->jit;

		snprintf(jit->path, sizeof(jit->path), "/tmp/perf-%" PRIu32 ".map", key->pid);
		snprintf(jit->name, sizeof(jit->name), "[JIT] tid %" PRIu32, key->pid);
		key->path = jit->path;
		binary->name = jit->name;
	} else if (binary->kind == BINARY_ART && binary->listed->jit_cache) {
		key->path = binary->name = binary->listed->jit_cache;
	} else if (binary->kind == BINARY_KERNEL) {
		const char *bracket = strchr(key->path, ']');

		binary->reference =
			bracket && bracket[1] ? arena_strdup(arena, bracket + 1) : "_text";
		key->path = binary->name = binary->reference ? KERNEL_NAME : NULL;
	} else {
		if (text_ends_with(key->path, MAPPING_DELETED))
			length -= strlen(MAPPING_DELETED);
		key->path = arena_strndup(arena, key->path, length);
		if (key->path)
			binary->name = binary->kind == BINARY_MODULE ? name_module(arena, key->path)
								     : path_last_part(key->path);
	}
	return key->path && binary->name;
}

/* Yields a blank binary that has its place in the set. */
static struct sonde_error *make_room(struct binary_set *set, enum binary_kind kind,
				     struct binary **binary)
{
	if (kind == BINARY_JIT && set->spares.count) {
		*binary = set->spares.items[--set->spares.count];
		return NULL;
	}
	*binary = arena_alloc(&set->arena, sizeof(**binary));
	if (!*binary)
		return error_no_memory();
	(*binary)->index = set->binaries.count;
	return vec_push(&set->binaries, *binary);
}

static const char *keep_identity(struct binary_set *set, struct binary *binary)
{
	const char *identity = buffer_string(&set->identity);

	if (binary->kind != BINARY_JIT)
		return arena_strdup(&set->arena, identity);
	snprintf(binary->jit.identity, sizeof(binary->jit.identity), "%s", identity);
	return binary->jit.identity;
}

static struct sonde_error *find_or_add(struct binary_set *set, const struct binary_key *key,
				       struct binary **result)
{
	enum binary_kind kind = set->options.is_imported ? BINARY_OTHER : kind_of(key);
	const struct meta_file *listed = find_listed(set, kind, key->path);

	if (listed && !key->in_kernel && kind != BINARY_JIT)
		kind = kind_of_listed(listed, kind);
	describe_identity(kind, key, &set->identity);
	TRY(buffer_check(&set->identity));

	struct binary **known = binary_map_find(&set->by_identity, buffer_string(&set->identity));

	if (known) {
		*result = *known;
		return NULL;
	}

	struct binary *binary;

	TRY(make_room(set, kind, &binary));
	*binary = (struct binary){ .set = set,
				   .key = *key,
				   .kind = kind,
				   .index = binary->index,
				   .listed = listed,
				   .listed_once = ONCE_INIT,
				   .jit.serial = ++set->serial,
				   .code_once = ONCE_INIT,
				   .debug_once = ONCE_INIT,
				   .frames_once = ONCE_INIT,
				   .symbols_once = ONCE_INIT,
				   .overloads_once = ONCE_INIT,
				   .memory.once = ONCE_INIT,
				   .folding.lock = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_MUTEX_INITIALIZER };

	const char *identity = keep_identity(set, binary);

	if (!identity || !name_binary(&set->arena, binary))
		return error_no_memory();

	uint32_t boot = binary_get_options(binary)->part.boot;

	if (kind == BINARY_KERNEL && !kernel_map_find(&set->kernels, boot))
		TRY(kernel_map_set(&set->kernels, boot, binary));
	*result = binary;
	return binary_map_set(&set->by_identity, identity, binary);
}

static struct sonde_error *find_or_add_jit(struct binary_set *set,
					   const struct binary_options *options, uint32_t pid,
					   struct binary **jit)
{
	return find_or_add(set, &(struct binary_key){ "//anon", .pid = pid, .options = options },
			   jit);
}

static struct sonde_error *announce_jitdump(struct binary_set *set, uint32_t pid, const char *path)
{
	struct binary *jit;

	TRY(find_or_add_jit(set, NULL, pid, &jit));
	LOCK_SCOPE(&jit->lock);
	jit->jit.dump_path = path;
	return NULL;
}

struct sonde_error *binary_set_get(struct binary_set *set, const struct binary_key *key,
				   struct binary **binary)
{
	LOCK_SCOPE(&set->lock);

	TRY(find_or_add(set, key, binary));
	if (!key->in_kernel && !key->options && binary_path_is_jitdump(key->path))
		TRY(announce_jitdump(set, key->pid, (*binary)->key.path));
	return NULL;
}

void binary_set_look_into_apk(struct binary_set *set, const char *path, uint64_t *offset,
			      struct buffer *library_path)
{
	/* sonde and simpleperf have done so while they recorded. */
	if (text_ends_with(path, ".apk") && !set->options.recording_id && !set->options.simpleperf)
		locate_in_apk(&set->options, path, offset, library_path);
}

static void adopt(struct binary *child, struct binary *parent, uint64_t time_ns)
{
	LOCK_SCOPE(&child->lock);

	/* PIDs are used again, and this keeps the line of parents from forming a circle. */
	if (!child->jit.parent && parent->jit.serial < child->jit.serial) {
		child->jit.parent = parent;
		child->jit.fork_time_ns = time_ns;
	}
}

struct sonde_error *binary_fork(struct binary *parent, uint32_t child_pid, uint64_t time_ns,
				struct binary **child)
{
	*child = parent;
	if (parent->kind != BINARY_JIT)
		return NULL;

	LOCK_SCOPE(&parent->set->lock);

	TRY(find_or_add_jit(parent->set, parent->key.options, child_pid, child));
	adopt(*child, parent, time_ns);
	return NULL;
}

static bool is_known_jit(const struct binary *binary)
{
	return binary->kind == BINARY_JIT && !binary->jit.is_forgotten;
}

static struct sonde_error *forget(struct binary_set *set, struct binary *binary)
{
	TRY(vec_push(&set->spares, binary));
	binary_map_remove(&set->by_identity, binary->jit.identity);
	binary_release(binary);
	*binary = (struct binary){ set, .kind = BINARY_JIT, .index = binary->index,
				   .jit.is_forgotten = true };
	return NULL;
}

struct sonde_error *binary_set_forget_jit(struct binary_set *set, const struct index_map *kept,
					  u32_vec *forgotten)
{
	CLEANUP(vec_free) VEC(bool) stays = { 0 };

	LOCK_SCOPE(&set->lock);

	TRY(vec_resize(&stays, set->binaries.count));
	vec_for_each (binary, &set->binaries) {
		if (!is_known_jit(*binary) ||
		    !((*binary)->jit.dump_path || index_map_find(kept, (*binary)->key.pid)))
			continue;
		for (struct binary *heir = *binary; heir && !stays.items[heir->index];
		     heir = heir->jit.parent)
			stays.items[heir->index] = true;
	}
	vec_for_each (binary, &set->binaries) {
		if (!is_known_jit(*binary) || stays.items[(*binary)->index])
			continue;
		TRY(vec_push(forgotten, (*binary)->key.pid));
		TRY(forget(set, *binary));
	}
	return NULL;
}
