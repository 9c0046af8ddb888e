#include "record/binary_saver.h"

#include "base/file.h"
#include "store/store.h"

enum {
	MAX_KERNEL_SYMBOLS_BYTES = 256 << 20
};

struct noted_binary {
	/* The path is null if the binary was never noted. */
	struct mmap_record mapping;
	bool used;
};

struct sonde_error *binary_saver_note(struct binary_saver *saver, const struct binary *binary,
				      const struct mmap_record *mapping)
{
	size_t index = binary_index(binary);

	if (index >= saver->binaries.count)
		TRY(vec_resize(&saver->binaries, index + 1));
	struct noted_binary *noted = &saver->binaries.items[index];
	const char *path = noted->mapping.path;

	if (!path || strcmp(path, mapping->path) != 0)
		path = arena_strdup(&saver->arena, mapping->path);
	if (!path)
		return error_no_memory();
	/* The latest process to map it is the likeliest to be still there. */
	noted->mapping = *mapping;
	noted->mapping.path = path;
	if (binary_get_kind(binary) == BINARY_KERNEL)
		saver->kernel = binary;
	return NULL;
}

/* What the store has no room for is still needed now, for unwinding and for names. */
static struct sonde_error *hold_if_unsaved(struct binary_saver *saver, const struct store_key *key,
					   int fd, struct sonde_error *failure)
{
	if (failure) {
		file_set_add(&saver->unsaved, key, fd);
		store_borrow(saver->options.store, &saver->unsaved);
	}
	return failure;
}

static struct sonde_error *save_file(struct binary_saver *saver, const struct binary *binary,
				     const struct file_request *request)
{
	const struct binary_saver_options *options = &saver->options;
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
	return hold_if_unsaved(saver, &key, fd,
			       store_put_file(options->store, &key, binary_path(binary), fd));
}

static struct sonde_error *save_kernel_symbols(struct binary_saver *saver)
{
	const struct binary_saver_options *options = &saver->options;
	const struct mmap_record *kernel =
		&saver->binaries.items[binary_index(saver->kernel)].mapping;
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
	return hold_if_unsaved(saver, &key, fd,
			       store_put_bytes(options->store, &key, "/proc/kallsyms",
					       text.bytes.items, text.bytes.count));
}

static struct sonde_error *save(struct binary_saver *saver, const struct binary *binary,
				const struct mmap_record *mapping)
{
	const struct build_id *id = binary_build_id(binary);
	enum binary_kind kind = binary_get_kind(binary);

	/* The source's header lists the vdso already. */
	if (id->size && kind != BINARY_VDSO)
		TRY(meta_add_binary(saver->options.meta, binary_path(binary), id,
				    mapping->in_kernel));
	if (mapping->in_kernel && saver->kernel && !saver->has_tried_kernel) {
		saver->has_tried_kernel = true;
		return save_kernel_symbols(saver);
	}
	if (kind == BINARY_ELF)
		return save_file(saver, binary, &(struct file_request){ FILE_MAPPED, *mapping });
	if (kind == BINARY_VDSO && id->size)
		return save_file(saver, binary, &(struct file_request){ FILE_VDSO });
	return NULL;
}

void binary_saver_use(struct binary_saver *saver, const struct binary *binary)
{
	if (!binary || binary_index(binary) >= saver->binaries.count)
		return;
	struct noted_binary *noted = &saver->binaries.items[binary_index(binary)];

	if (noted->used || !noted->mapping.path)
		return;
	noted->used = true;
	notes_demote(saver->options.notes, save(saver, binary, &noted->mapping));
}

void binary_saver_free(struct binary_saver *saver)
{
	if (saver->options.store)
		store_borrow(saver->options.store, NULL);
	file_set_free(&saver->unsaved);
	vec_free(&saver->binaries);
	arena_free(&saver->arena);
}
