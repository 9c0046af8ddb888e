/* Telling from mmap records which mappings are of the same code, and what it is called. */
#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/internal.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define DELETED " (deleted)"

DEFINE_MAP(binary_map, const char *, struct binary *, hash_string, equal_string)

struct binary_set {
	struct binary_options options;
	struct file_search search;
	struct missing_binaries missing;

	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
	struct binary_map by_identity;
	struct binary *kernel;
	struct buffer identity;
	struct arena arena;
};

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
	return NULL;
}

void binary_set_free(struct binary_set *set)
{
	if (!set)
		return;
	vec_for_each (binary, &set->binaries)
		binary_release(*binary);
	vec_free(&set->binaries);
	vec_free(&set->missing.binaries);
	binary_map_free(&set->by_identity);
	buffer_free(&set->identity);
	arena_free(&set->arena);
	free(set);
}

void binary_set_load_all(struct binary_set *set)
{
	vec_for_each (binary, &set->binaries) {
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

/* Text that is equal for two mappings exactly if they are of the same code. */
static void describe_identity(enum binary_kind kind, const struct binary_key *key,
			      struct buffer *identity)
{
	char id[BUILD_ID_TEXT_BYTES];

	buffer_clear(identity);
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
		key->path = arena_printf(arena, "/tmp/perf-%" PRIu32 ".map", key->pid);
		binary->name = arena_printf(arena, "[JIT] tid %" PRIu32, key->pid);
	} else if (binary->kind == BINARY_KERNEL) {
		const char *bracket = strchr(key->path, ']');

		binary->reference =
			bracket && bracket[1] ? arena_strdup(arena, bracket + 1) : "_text";
		key->path = binary->name = binary->reference ? KERNEL_NAME : NULL;
	} else {
		if (text_ends_with(key->path, DELETED))
			length -= strlen(DELETED);
		key->path = arena_strndup(arena, key->path, length);
		if (key->path)
			binary->name = binary->kind == BINARY_MODULE ? name_module(arena, key->path)
								     : path_last_part(key->path);
	}
	return key->path && binary->name;
}

static struct sonde_error *find_or_add(struct binary_set *set, const struct binary_key *key,
				       struct binary **result)
{
	enum binary_kind kind = kind_of(key);

	describe_identity(kind, key, &set->identity);
	TRY(buffer_check(&set->identity));

	struct binary **known = binary_map_find(&set->by_identity, buffer_string(&set->identity));

	if (known) {
		*result = *known;
		return NULL;
	}

	const char *identity = arena_strdup(&set->arena, buffer_string(&set->identity));
	struct binary *binary = arena_alloc(&set->arena, sizeof(*binary));

	if (!identity || !binary)
		return error_no_memory();
	*binary = (struct binary){ .set = set,
				   .key = *key,
				   .kind = kind,
				   .index = set->binaries.count,
				   .code_once = ONCE_INIT,
				   .debug_once = ONCE_INIT,
				   .frames_once = ONCE_INIT,
				   .symbols_once = ONCE_INIT,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!name_binary(&set->arena, binary))
		return error_no_memory();
	TRY(vec_push(&set->binaries, binary));
	if (kind == BINARY_KERNEL && !set->kernel)
		set->kernel = binary;
	*result = binary;
	return binary_map_set(&set->by_identity, identity, binary);
}

static struct sonde_error *find_or_add_jit(struct binary_set *set, uint32_t pid,
					   struct binary **jit)
{
	return find_or_add(set, &(struct binary_key){ .path = "//anon", .pid = pid }, jit);
}

static struct sonde_error *announce_jitdump(struct binary_set *set, uint32_t pid, const char *path)
{
	struct binary *jit;

	TRY(find_or_add_jit(set, pid, &jit));
	LOCK_SCOPE(&jit->lock);
	jit->jit.dump_path = path;
	return NULL;
}

struct sonde_error *binary_set_get(struct binary_set *set, const struct binary_key *key,
				   struct binary **binary)
{
	LOCK_SCOPE(&set->lock);

	TRY(find_or_add(set, key, binary));
	if (!key->in_kernel && binary_path_is_jitdump(key->path))
		TRY(announce_jitdump(set, key->pid, (*binary)->key.path));
	return NULL;
}

static void adopt(struct binary *child, struct binary *parent, uint64_t time_ns)
{
	LOCK_SCOPE(&child->lock);

	/* PIDs are used again, and this keeps the line of parents from forming a circle. */
	if (!child->jit.parent && parent->index < child->index) {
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

	TRY(find_or_add_jit(parent->set, child_pid, child));
	adopt(*child, parent, time_ns);
	return NULL;
}

struct binary *binary_get_kernel(const struct binary *binary)
{
	LOCK_SCOPE(&binary->set->lock);
	return binary->set->kernel;
}

struct missing_binaries *binary_set_missing(struct binary_set *set)
{
	return &set->missing;
}

struct file_search *binary_file_search(const struct binary *binary)
{
	return &binary->set->search;
}

const struct binary_options *binary_get_options(const struct binary *binary)
{
	return &binary->set->options;
}
