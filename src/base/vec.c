#include "base/vec.h"

#include "base/huge_pages.h"

/* Every VEC() has this layout; may_alias lets one function serve them all. */
struct __attribute__((may_alias)) any_vec {
	char *items;
	size_t count;
	size_t capacity;
};

struct sonde_error *vec_grow(void *vec, size_t item_size, size_t extra)
{
	struct any_vec *any = vec;
	size_t needed;

	if (__builtin_add_overflow(any->count, extra, &needed))
		return error_no_memory();
	if (needed <= any->capacity)
		return NULL;

	size_t capacity = MAX(needed, any->capacity + any->capacity / 2 + 4), size_bytes;
	if (__builtin_mul_overflow(capacity, item_size, &size_bytes))
		return error_no_memory();

	char *items = realloc_huge(any->items, size_bytes);
	if (!items)
		return error_no_memory();
	any->items = items;
	any->capacity = capacity;
	return NULL;
}

struct sonde_error *vec_resize_bytes(void *vec, size_t item_size, size_t count)
{
	struct any_vec *any = vec;

	if (count > any->count) {
		TRY(vec_grow(vec, item_size, count - any->count));
		memset(any->items + any->count * item_size, 0, (count - any->count) * item_size);
	}
	any->count = count;
	return NULL;
}

struct sonde_error *vec_splice_bytes(void *vec, size_t item_size, size_t index, size_t removed,
				     const void *items, size_t added)
{
	struct any_vec *any = vec;
	size_t following = any->count - index - removed;

	if (added > removed)
		TRY(vec_grow(vec, item_size, added - removed));
	if (following)
		memmove(any->items + (index + added) * item_size,
			any->items + (index + removed) * item_size, following * item_size);
	if (added)
		memcpy(any->items + index * item_size, items, added * item_size);
	any->count = index + added + following;
	return NULL;
}

void vec_free(void *vec)
{
	struct any_vec *any = vec;

	free(any->items);
	*any = (struct any_vec){ 0 };
}
