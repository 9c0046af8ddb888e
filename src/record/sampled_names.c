#include "record/sampled_names.h"

#include "binary/recorded_names.h"

enum {
	/* An address that has dropped out costs one more look-up. */
	RECENT_SLOTS = 1 << 14
};

struct recent_address {
	const struct binary *binary;
	uint64_t offset;
};

struct binary_lines {
	/* Null until it has a name. */
	struct binary *binary;
	struct buffer lines;
};

struct sampled_names {
	struct jit_names *jit;
	/* By binary_index(). */
	VEC(struct binary_lines) unwritten;
	/* The addresses of the symbols that have been taken. */
	struct index_map taken;
	struct sonde_error *failure;
	struct recent_address recent[RECENT_SLOTS];
};

struct sonde_error *sampled_names_new(struct jit_names *jit, struct sampled_names **names)
{
	*names = calloc(1, sizeof(**names));
	if (!*names)
		return error_no_memory();
	(*names)->jit = jit;
	return NULL;
}

void sampled_names_free(struct sampled_names *names)
{
	if (!names)
		return;
	vec_for_each (entry, &names->unwritten)
		buffer_free(&entry->lines);
	vec_free(&names->unwritten);
	index_map_free(&names->taken);
	sonde_error_free(names->failure);
	free(names);
}

static struct sonde_error *take_symbol(struct sampled_names *names, const struct mapping *mapping,
				       uint64_t ip)
{
	struct binary *binary = mapping->binary;
	struct index_map_entry *slot;
	uint64_t address;
	bool is_new;

	if (!binary_address(binary, ip, mapping->start, mapping->file_offset, &address))
		return NULL;

	const struct symbol *symbol = binary_find_symbol(binary, address, 0);

	if (!symbol)
		return NULL;
	TRY(index_map_insert(&names->taken, (uintptr_t)symbol, &slot, &is_new));
	if (!is_new)
		return NULL;
	TRY(vec_resize(&names->unwritten, MAX(names->unwritten.count, binary_index(binary) + 1)));

	struct binary_lines *entry = &names->unwritten.items[binary_index(binary)];

	if (!entry->binary && !mapping->in_kernel)
		recorded_names_format_file(&entry->lines, binary_code_file(binary));
	entry->binary = binary;
	recorded_names_format(&entry->lines, symbol,
			      symbol->start + (mapping->in_kernel ? ip - address : 0));
	recorded_names_format_marks(&entry->lines, binary, symbol);
	return NULL;
}

void sampled_names_add(struct sampled_names *names, const struct mapping *mapping, uint64_t address)
{
	struct recent_address place = { mapping->binary,
					address - mapping->start + mapping->file_offset };
	struct recent_address *slot =
		&names->recent[hash_u64(place.offset ^ (uintptr_t)place.binary) % RECENT_SLOTS];

	if (likely(slot->binary == place.binary && slot->offset == place.offset) || names->failure)
		return;
	*slot = place;
	names->failure = binary_get_kind(mapping->binary) == BINARY_JIT
				 ? jit_names_want(names->jit, mapping->binary, address)
				 : take_symbol(names, mapping, address);
}

void sampled_names_forget_recent(struct sampled_names *names)
{
	memset(names->recent, 0, sizeof(names->recent));
}

void sampled_names_start_over(struct sampled_names *names)
{
	vec_for_each (entry, &names->unwritten)
		buffer_free(&entry->lines);
	vec_free(&names->unwritten);
	index_map_free(&names->taken);
	sampled_names_forget_recent(names);
	jit_names_start_over(names->jit);
}

struct sonde_error *sampled_names_build(struct sampled_names *names, struct buffer *records)
{
	char key[STORE_KEY_TEXT_BYTES];

	TRY(TAKE(names->failure));
	vec_for_each (entry, &names->unwritten)
		if (entry->lines.bytes.count || entry->lines.failed)
			recorded_names_build(records, recorded_names_key(entry->binary, key),
					     &entry->lines);
	return buffer_check(records);
}
