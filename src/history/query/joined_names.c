#include "history/query/joined_names.h"

#include "base/text.h"
#include "binary/recorded_names.h"
#include "store/store.h"

/* The keys under which the extract's processes would have names for JIT code. */
static struct sonde_error *list_jit_keys(const struct extract *extract, struct intern_table *keys)
{
	uint64_t recording_id = meta_number(extract->minute.meta, FACT_RECORDING_ID);
	char text[STORE_KEY_TEXT_BYTES];
	const char *kept;

	map_for_each (process, &extract->processes) {
		struct store_key key = store_key_jit_map(recording_id, process->key, 0);

		TRY(intern_string(keys, store_key_format(&key, text), &kept));
	}
	return NULL;
}

/* @fact has its first line, and gains those of @lines that are new. */
static struct sonde_error *add_new_lines(struct joined_names *names, struct buffer *fact,
					 const char *lines)
{
	size_t key_bytes = fact->bytes.count;
	uint64_t key_hash = hash_string(buffer_string(fact));

	for (size_t length; (length = recorded_names_entry_length(lines)); lines += length) {
		struct quad_map_entry *entry;
		bool is_new;

		TRY(quad_map_insert(&names->known,
				    (struct quad){ key_hash, hash_bytes(lines, length) }, &entry,
				    &is_new));
		if (is_new)
			buffer_append(fact, lines, length);
	}
	TRY(buffer_check(fact));
	return fact->bytes.count > key_bytes
		       ? meta_add_fact(&names->meta, FACT_NAMES, buffer_string(fact))
		       : NULL;
}

struct sonde_error *joined_names_add(struct joined_names *names, const struct extract *extract,
				     struct binary_part *part)
{
	CLEANUP(intern_table_free) struct intern_table jit_keys = { 0 };
	CLEANUP(buffer_free) struct buffer joined = { 0 };
	const struct meta *meta = extract->minute.meta;

	part->first_fact = part->end_fact = names->meta.facts.count;
	if (!equal_string(meta_fact(meta, FACT_NAMES_VERSION) ?: "", NAMES_VERSION))
		return NULL;
	TRY(list_jit_keys(extract, &jit_keys));
	vec_for_each (fact, &meta->facts) {
		const char *key_end = strchr(fact->value, '\n');

		if (!key_end || !equal_string(fact->key, FACT_NAMES))
			continue;

		struct slice key = { fact->value, key_end - fact->value };

		if (text_starts_with(fact->value, store_kind_name(STORE_JIT_MAP))) {
			if (slice_map_find(&jit_keys.ids, key))
				TRY(meta_add_fact(&names->meta, FACT_NAMES, fact->value));
			continue;
		}
		buffer_clear(&joined);
		if (text_starts_with(fact->value, KERNEL_NAMES_KEY))
			buffer_printf(&joined, BOOT_NAMES_PREFIX, part->boot);
		buffer_append(&joined, key.bytes, key.length + 1);
		TRY(add_new_lines(names, &joined, key_end + 1));
	}
	part->end_fact = names->meta.facts.count;
	return NULL;
}

void joined_names_free(struct joined_names *names)
{
	meta_free(&names->meta);
	quad_map_free(&names->known);
}
