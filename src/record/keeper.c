#include "record/keeper.h"

#include "base/file.h"
#include "binary/store.h"

enum {
	MAX_KERNEL_SYMBOLS_BYTES = 256 << 20
};

struct kept_binary {
	/* The path is null if the binary was never noted. */
	struct mmap_record mapping;
	bool used;
};

struct sonde_error *keeper_note(struct keeper *keeper, const struct binary *binary,
				const struct mmap_record *mapping)
{
	size_t index = binary_index(binary);

	if (index >= keeper->binaries.count)
		TRY(vec_resize(&keeper->binaries, index + 1));
	struct kept_binary *kept = &keeper->binaries.items[index];
	const char *path = kept->mapping.path;

	if (!path || strcmp(path, mapping->path) != 0)
		path = arena_strdup(&keeper->arena, mapping->path);
	if (!path)
		return error_no_memory();
	/* The latest process to map it is the likeliest to be still there. */
	kept->mapping = *mapping;
	kept->mapping.path = path;
	if (binary_get_kind(binary) == BINARY_KERNEL)
		keeper->kernel = binary;
	return NULL;
}

/* What the store has no room for is still needed now, for unwinding and for names. */
static struct sonde_error *hold_if_unsaved(struct keeper *keeper, const struct store_key *key,
					   int fd, struct sonde_error *failure)
{
	if (failure) {
		file_set_add(&keeper->unsaved, key, fd);
		store_borrow(keeper->options.store, &keeper->unsaved);
	}
	return failure;
}

static struct sonde_error *save_file(struct keeper *keeper, const struct binary *binary,
				     const struct file_request *request)
{
	const struct keeper_options *options = &keeper->options;
	const struct build_id *id = binary_build_id(binary);
	struct store_key key =
		id->size ? store_key_binary(id)
			 : store_key_unidentified(options->recording_id, binary_path(binary),
						  request->mapping.inode,
						  request->mapping.inode_generation);
	CLEANUP(closep) int fd = -1;

	/* A local file is offered even then, since the store may have only a stripped build. */
	if (!options->store || (!options->source->is_local && store_has(options->store, &key)))
		return NULL;
	TRY_WRAP(options->source->fetch(options->source, request, &fd), "cannot save %s",
		 binary_path(binary));
	return hold_if_unsaved(keeper, &key, fd,
			       store_put_file(options->store, &key, binary_path(binary), fd));
}

static struct sonde_error *save_kernel_symbols(struct keeper *keeper)
{
	const struct keeper_options *options = &keeper->options;
	const struct mmap_record *kernel =
		&keeper->binaries.items[binary_index(keeper->kernel)].mapping;
	struct store_key key =
		store_key_kernel_symbols(&kernel->build_id, kernel->file_offset, options->boot_id);
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(closep) int fd = -1;

	if (!options->store || store_has(options->store, &key))
		return NULL;
	TRY_WRAP(options->source->fetch(options->source,
					&(struct file_request){ FILE_KERNEL_SYMBOLS }, &fd)
			 ?: fd_read_all(fd, "/proc/kallsyms", MAX_KERNEL_SYMBOLS_BYTES, &text),
		 "cannot save the kernel's symbols");
	return hold_if_unsaved(keeper, &key, fd,
			       store_put_bytes(options->store, &key, "/proc/kallsyms",
					       text.bytes.items, text.bytes.count));
}

static struct sonde_error *keep(struct keeper *keeper, const struct binary *binary,
				const struct mmap_record *mapping)
{
	const struct build_id *id = binary_build_id(binary);
	enum binary_kind kind = binary_get_kind(binary);

	/* The source's header lists the vdso already. */
	if (id->size && kind != BINARY_VDSO)
		TRY(meta_add_binary(keeper->options.meta, binary_path(binary), id,
				    mapping->in_kernel));
	if (mapping->in_kernel && keeper->kernel && !keeper->has_tried_kernel) {
		keeper->has_tried_kernel = true;
		return save_kernel_symbols(keeper);
	}
	if (kind == BINARY_ELF)
		return save_file(keeper, binary, &(struct file_request){ FILE_MAPPED, *mapping });
	if (kind == BINARY_VDSO && id->size)
		return save_file(keeper, binary, &(struct file_request){ FILE_VDSO });
	return NULL;
}

void keeper_use(struct keeper *keeper, const struct binary *binary)
{
	if (!binary || binary_index(binary) >= keeper->binaries.count)
		return;
	struct kept_binary *kept = &keeper->binaries.items[binary_index(binary)];

	if (kept->used || !kept->mapping.path)
		return;
	kept->used = true;
	notes_demote(keeper->options.notes, keep(keeper, binary, &kept->mapping));
}

void keeper_free(struct keeper *keeper)
{
	if (keeper->options.store)
		store_borrow(keeper->options.store, NULL);
	file_set_free(&keeper->unsaved);
	vec_free(&keeper->binaries);
	arena_free(&keeper->arena);
}
