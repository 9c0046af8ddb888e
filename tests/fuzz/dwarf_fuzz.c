/* Debug info: lines, inlined calls and callees, for some addresses in each function. */
#include "binary/binary.h"
#include "fuzz.h"

enum {
	MAX_FUNCTIONS = 8,
	ADDRESS_COUNT = 32,
};

/* Each string is read to its end, so that the sanitizer sees where it lies. */
static void write_frames(struct binary *binary, const struct source_chain *chain,
			 struct buffer *text)
{
	for (const struct source_frame *frame = chain->frames; frame < chain->frames + chain->count;
	     frame++) {
		if (frame->function)
			binary_note_source(binary, NULL, frame);
		binary_name_inlined(binary, frame, text);
		buffer_append_string(text, frame->file ?: "");
		buffer_append_string(text, frame->private_file ?: "");
		if (frame->md5)
			buffer_append(text, frame->md5, SOURCE_MD5_BYTES);
	}
}

static struct sonde_error *read_function(struct binary *binary, struct source *source,
					 const struct symbol *function, struct buffer *text)
{
	struct source_chain chains[ADDRESS_COUNT];
	uint64_t addresses[ADDRESS_COUNT];
	const source_definition_vec *definitions;
	const char *callee;

	if (function->start > UINT64_MAX - ADDRESS_COUNT)
		return NULL;
	for (size_t i = 0; i < ADDRESS_COUNT; i++)
		addresses[i] = function->start + i;
	TRY(source_resolve(source, addresses, ADDRESS_COUNT, chains));
	for (size_t i = 0; i < ADDRESS_COUNT; i++) {
		write_frames(binary, &chains[i], text);
		TRY(source_find_callee(source, addresses[i], &callee));
		buffer_append_string(text, callee ?: "");
	}
	TRY(source_has_inlined(source, function->start, function->name, &(bool){ false }));
	TRY(source_locate_definitions(source, function->start, &definitions));
	for (size_t i = 0; definitions && i < definitions->count; i++)
		buffer_append_string(text, definitions->items[i].name);
	return NULL;
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(source_closep) struct source *source = NULL;
	CLEANUP(vec_free) symbol_vec functions = { 0 };
	CLEANUP(intern_table_free) struct intern_table names = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct binary *binary;

	TRY(binary_set_new(&(struct binary_options){ .offline = true }, &set));
	TRY(binary_set_get(set, &(struct binary_key){ fuzz_file(bytes, size_bytes) }, &binary));
	TRY(binary_list_functions(binary, NULL, &functions));
	TRY(binary_open_source(binary, SOURCE_LINES, 1, &source));
	if (!source)
		return NULL;
	for (size_t i = 0; i < MIN(functions.count, (size_t)MAX_FUNCTIONS); i++) {
		binary_name_symbol(binary, functions.items[i], &text);
		TRY(read_function(binary, source, functions.items[i], &text));
	}
	return source_list_definitions(source, &names);
}
