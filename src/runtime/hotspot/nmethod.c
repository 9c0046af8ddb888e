#include "runtime/hotspot/nmethod.h"

enum {
	MAX_PART_BYTES = 8 << 20,
	MAX_FRAME_WORDS = 1 << 17,
};

/* A header's fields, and where in the copy the parts lie that they describe. */
struct loader {
	const struct hotspot_layout *layout;
	uint64_t address;
	struct cursor blob, points, null_checks;
};

void nmethod_free(struct nmethod *nmethod)
{
	vec_free(&nmethod->points);
	vec_free(&nmethod->null_checks);
	vec_free(&nmethod->bytes);
}

/* 0 for a field that this release lacks. */
static uint64_t get(const struct loader *loader, enum hotspot_field field, size_t size_bytes)
{
	struct cursor value = cursor_at(&loader->blob, loader->layout->fields[field]);

	if (!loader->layout->has[field])
		return 0;
	return size_bytes == 2   ? cursor_u16(&value)
	       : size_bytes == 4 ? cursor_u32(&value)
				 : cursor_u64(&value);
}

static struct cursor part(const struct cursor *whole, uint64_t start, uint64_t end)
{
	struct cursor rest = cursor_at(whole, start);

	return cursor_split(&rest, end - start);
}

static struct cursor rest_of(const struct cursor *whole, uint64_t start)
{
	return part(whole, start, cursor_left(whole));
}

/* Up to JDK 22, all is in the blob. */
static void find_inner_parts(struct loader *loader, struct nmethod *nmethod)
{
	uint64_t scopes = get(loader, NMETHOD_SCOPES_ADDRESS, 8) - loader->address;
	uint64_t points = get(loader, NMETHOD_PCS, 4);

	nmethod->code_address = get(loader, BLOB_CODE_ADDRESS, 8);
	nmethod->entry = get(loader, NMETHOD_ENTRY_ADDRESS, 8) - nmethod->code_address;
	nmethod->frame_complete = get(loader, BLOB_FRAME_COMPLETE, 4);
	nmethod->deopt_handlers[0] = get(loader, NMETHOD_DEOPT_ADDRESS, 8);
	nmethod->deopt_handlers[1] = get(loader, NMETHOD_HANDLE_DEOPT_ADDRESS, 8);
	nmethod->metadata = part(&loader->blob, get(loader, NMETHOD_METADATA, 4), scopes);
	nmethod->scopes = part(&loader->blob, scopes, points);
	loader->points = part(&loader->blob, points, get(loader, NMETHOD_DEPENDENCIES, 4));
	loader->null_checks = cursor_at(&loader->blob, get(loader, NMETHOD_NULL_CHECKS, 4));
}

static bool load_outer_parts(struct jvm *jvm, struct loader *loader, struct nmethod *nmethod)
{
	struct memory memory = { jvm->layout.pid };
	size_t blob_bytes = nmethod->bytes.count;
	size_t immutable_bytes = get(loader, NMETHOD_IMMUTABLE_SIZE, 4);
	size_t mutable_bytes = get(loader, BLOB_MUTABLE_SIZE, 4);

	if (MAX(immutable_bytes, mutable_bytes) > MAX_PART_BYTES ||
	    !jvm_succeeds(
		    jvm, vec_resize(&nmethod->bytes, blob_bytes + immutable_bytes + mutable_bytes)))
		return false;

	uint8_t *copy = nmethod->bytes.items + blob_bytes;
	struct cursor immutable = cursor_over(copy, immutable_bytes);
	struct cursor mutable = cursor_over(copy + immutable_bytes, mutable_bytes);

	loader->blob = cursor_over(nmethod->bytes.items, blob_bytes);
	memory_read(&memory, get(loader, NMETHOD_IMMUTABLE, 8), copy, immutable_bytes);
	memory_read(&memory, get(loader, BLOB_MUTABLE, 8), copy + immutable_bytes, mutable_bytes);

	uint64_t scopes = get(loader, NMETHOD_SCOPES, 4);

	nmethod->code_address = loader->address + get(loader, BLOB_CODE, 4);
	nmethod->entry = get(loader, NMETHOD_ENTRY, 2);
	nmethod->frame_complete = (int16_t)get(loader, BLOB_FRAME_COMPLETE, 2);
	nmethod->deopt_handlers[0] = loader->address + get(loader, NMETHOD_DEOPT, 4);
	nmethod->deopt_handlers[1] = loader->address + get(loader, NMETHOD_HANDLE_DEOPT, 4);
	nmethod->metadata =
		loader->layout->has[BLOB_MUTABLE]
			? rest_of(&mutable, get(loader, BLOB_RELOCATION_SIZE, 4))
			: rest_of(&loader->blob,
				  get(loader, BLOB_DATA, 4) + get(loader, NMETHOD_METADATA, 2));
	nmethod->scopes = rest_of(&immutable, scopes);
	loader->points = part(&immutable, get(loader, NMETHOD_PCS, 4), scopes);
	loader->null_checks = part(&immutable, get(loader, NMETHOD_NULL_CHECKS, 2),
				   get(loader, NMETHOD_HANDLERS, 2));
	return !memory.errnum;
}

static struct sonde_error *list_points(struct loader *loader, struct nmethod *nmethod)
{
	const uint64_t *at = loader->layout->fields;

	while (cursor_left(&loader->points)) {
		struct cursor entry = cursor_split(&loader->points, at[PC_BYTES]);
		struct cursor offset = cursor_at(&entry, at[PC_OFFSET]);
		struct cursor scope = cursor_at(&entry, at[PC_SCOPE]);
		struct debug_point point = { cursor_u32(&offset), cursor_u32(&scope) };

		/* The table has sentinels at both ends. */
		if (point.scope &&
		    (!nmethod->points.count || point.offset > vec_last(&nmethod->points)->offset))
			TRY(vec_push(&nmethod->points, point));
	}
	return NULL;
}

static int compare_checks(const void *a, const void *b)
{
	return COMPARE(((const struct null_check *)a)->offset,
		       ((const struct null_check *)b)->offset);
}

static struct sonde_error *list_null_checks(struct cursor table, struct nmethod *nmethod)
{
	uint32_t count = cursor_u32(&table);

	if (!cursor_holds(&table, count, 2 * sizeof(uint32_t)))
		return NULL;
	TRY(vec_resize(&nmethod->null_checks, count));
	vec_for_each (check, &nmethod->null_checks) {
		check->offset = cursor_u32(&table);
		check->handler = cursor_u32(&table);
	}
	vec_sort(&nmethod->null_checks, compare_checks);
	return NULL;
}

bool nmethod_load(struct jvm *jvm, uint64_t address, size_t size_bytes, struct nmethod *nmethod)
{
	struct memory memory = { jvm->layout.pid };

	if (size_bytes < jvm->layout.fields[NMETHOD_BYTES] || size_bytes > MAX_PART_BYTES ||
	    !jvm_succeeds(jvm, vec_resize(&nmethod->bytes, size_bytes)))
		return false;
	memory_read(&memory, address, nmethod->bytes.items, size_bytes);

	struct loader loader = { &jvm->layout, address,
				 cursor_over(nmethod->bytes.items, size_bytes) };

	if (!jvm->layout.has[NMETHOD_IMMUTABLE])
		find_inner_parts(&loader, nmethod);
	else if (!load_outer_parts(jvm, &loader, nmethod))
		return false;

	uint64_t frame_words = get(&loader, BLOB_FRAME_WORDS, 4);

	nmethod->method = get(&loader, NMETHOD_METHOD, 8);
	nmethod->code =
		part(&loader.blob, nmethod->code_address - address, get(&loader, NMETHOD_STUBS, 4));
	nmethod->osr_entry = (get(&loader, NMETHOD_OSR_ENTRY, 8) ?: nmethod->code_address) -
			     nmethod->code_address;
	nmethod->osr_bci = get(&loader, NMETHOD_OSR_BCI, 4);
	nmethod->frame_bytes = frame_words * sizeof(uint64_t);
	nmethod->original_pc_slot = get(&loader, NMETHOD_ORIGINAL_PC, 4);
	return !memory.errnum && !nmethod->code.failed && frame_words <= MAX_FRAME_WORDS &&
	       jvm_succeeds(jvm, list_points(&loader, nmethod)
					 ?: list_null_checks(loader.null_checks, nmethod));
}

const struct debug_point *nmethod_next_point(const struct nmethod *nmethod, uint32_t offset)
{
	size_t index =
		PARTITION_POINT(i, nmethod->points.count, nmethod->points.items[i].offset < offset);

	return index < nmethod->points.count ? &nmethod->points.items[index] : NULL;
}

bool nmethod_decode_scopes(const struct jvm *jvm, const struct nmethod *nmethod, uint32_t scope,
			   struct scope_chain *chain)
{
	struct scope *first = chain->items + MAX_SCOPES;

	while (scope && first > chain->items) {
		struct cursor stream = cursor_at(&nmethod->scopes, scope);

		scope = jvm_decode_number(jvm, &stream);

		/* Both count from 1. A bytecode index of 0 is the method's entry. */
		uint32_t index = jvm_decode_number(jvm, &stream) - 1;
		uint32_t bci = jvm_decode_number(jvm, &stream);
		struct cursor slot = cursor_at(&nmethod->metadata, index * sizeof(uint64_t));

		*--first = (struct scope){ cursor_u64(&slot), bci ? bci - 1 : 0 };
		if (stream.failed || slot.failed)
			return false;
	}
	chain->count = chain->items + MAX_SCOPES - first;
	memmove(chain->items, first, chain->count * sizeof(*first));
	return !scope && chain->count && chain->items[0].method == nmethod->method;
}
