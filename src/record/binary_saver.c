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

	if (binary_get_kind(binary) == BINARY_JIT)
		return NULL;
	/* Memory that holds a copy of its code does not lead to the file. */
	if (binary_get_kind(binary) == BINARY_ELF && !mapping->build_id.size &&
	    binary_path_is_anonymous(mapping->path))
		return NULL;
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

/* What does not go into the store is still needed now, for unwinding and for names. */
static struct sonde_error *hold_if_unsaved(struct binary_saver *saver, const struct store_key *key,
					   int fd, struct sonde_error *failure)
{
	if (failure || saver->options.spares_store) {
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
			       options->spares_store ? NULL
						     : store_put_file(options->store, &key,
								      binary_path(binary), fd));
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
	/* The list is slow to make, and can be had here whenever it is needed. */
	if (options->spares_store && options->source->is_local)
		return NULL;
	TRY_WRAP(options->source->fetch(options->source,
					&(struct file_request){ FILE_KERNEL_SYMBOLS }, &fd)
			 ?: fd_read_all(fd, "/proc/kallsyms", MAX_KERNEL_SYMBOLS_BYTES, &text),
		 "cannot save the kernel's symbols");
	return hold_if_unsaved(saver, &key, fd,
			       options->spares_store
				       ? NULL
				       : store_put_bytes(options->store, &key, "/proc/kallsyms",
							 text.bytes.items, text.bytes.count));
}

static struct sonde_error *save_kernel_code(const struct binary_saver_options *options)
{
	struct store_key key = store_key_kernel_code(options->recording_id);
	CLEANUP(closep) int fd = -1;

	if (!options->store || !options->saves_kernel_code)
		return NULL;
	TRY_WRAP(options->source->fetch(options->source, &(struct file_request){ FILE_KERNEL_CODE },
					&fd)
			 ?: store_put_file(options->store, &key, "/proc/kcore", fd),
		 "cannot save the kernel's code");
	return NULL;
}

static struct sonde_error *save(struct binary_saver *saver, const struct binary *binary,
				const struct mmap_record *mapping)
{
	const struct build_id *id = binary_build_id(binary);
	enum binary_kind kind = binary_get_kind(binary);

	/* The source's header lists the vdso already. */
	if (id->size && kind != BINARY_VDSO && saver->options.meta)
		TRY(meta_add_binary(saver->options.meta, binary_path(binary), id,
				    mapping->in_kernel));
	if (mapping->in_kernel && saver->kernel && !saver->has_tried_kernel) {
		saver->has_tried_kernel = true;
		notes_demote(saver->options.notes, save_kernel_code(&saver->options));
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

const struct mmap_record *binary_saver_mapping(const struct binary_saver *saver,
					       const struct binary *binary)
{
	if (!binary || binary_index(binary) >= saver->binaries.count)
		return NULL;

	const struct mmap_record *mapping = &saver->binaries.items[binary_index(binary)].mapping;

	return mapping->path ? mapping : NULL;
}

void binary_saver_free(struct binary_saver *saver)
{
	if (saver->options.store)
		store_borrow(saver->options.store, NULL);
	file_set_free(&saver->unsaved);
	vec_free(&saver->binaries);
	arena_free(&saver->arena);
}
