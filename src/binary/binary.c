/* What is known of a binary before any file is read. */
#include "binary/internal.h"

void binary_load_once(struct binary *binary, struct once *once, part_loader *load)
{
	if (likely(atomic_load_explicit(&once->done, memory_order_acquire)))
		return;

	LOCK_SCOPE(&once->lock);

	if (once->done)
		return;
	notes_demote(binary_get_options(binary)->notes, load(binary));
	atomic_store_explicit(&once->done, true, memory_order_release);
}

enum binary_kind binary_get_kind(const struct binary *binary)
{
	return binary->kind;
}

uint32_t binary_index(const struct binary *binary)
{
	return binary->index;
}

const char *binary_path(const struct binary *binary)
{
	return binary->key.path;
}

const char *binary_name(const struct binary *binary)
{
	return binary->name;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->key.build_id;
}

uint32_t binary_jit_pid(const struct binary *binary)
{
	return binary->key.pid;
}

struct binary *binary_jit_parent(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);
	return binary->jit.parent;
}

struct binary *binary_get_kernel(const struct binary *binary)
{
	LOCK_SCOPE(&binary->set->lock);

	struct binary **kernel =
		kernel_map_find(&binary->set->kernels, binary_get_options(binary)->part.boot);

	return kernel ? *kernel : NULL;
}

struct file_search *binary_file_search(const struct binary *binary)
{
	return &binary->set->search;
}

const struct binary_options *binary_get_options(const struct binary *binary)
{
	return binary->key.options ?: &binary->set->options;
}

atomic_uint *binary_set_threads_ahead(struct binary_set *set)
{
	return &set->threads_ahead;
}
