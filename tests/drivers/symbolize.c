/*
 * usage: symbolize functions|lines BINARY [SYMFS] < ADDRESSES
 * Prints as JSON the inline chain of each hexadecimal address, and the warnings.
 */
#include <fcntl.h>

#include "binary/dwarf/source.h"
#include "format/json.h"

static struct sonde_error *read_addresses(u64_vec *addresses)
{
	for (char line[64]; fgets(line, sizeof(line), stdin);)
		TRY(vec_push(addresses, strtoull(line, NULL, 16)));
	return NULL;
}

static void write_chain(struct json *json, const struct source_chain *chain)
{
	json_begin_array(json, NULL);
	for (uint32_t i = 0; i < chain->count; i++) {
		json_begin_array(json, NULL);
		json_string(json, NULL, chain->frames[i].function);
		json_string(json, NULL, chain->frames[i].file);
		json_u64(json, NULL, chain->frames[i].line);
		json_end_array(json);
	}
	json_end_array(json);
}

static struct sonde_error *symbolize(const char *path, const char *symfs, enum source_detail detail)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	CLEANUP(vec_free) u64_vec addresses = { 0 };
	CLEANUP(vec_free) VEC(struct source_chain) chains = { 0 };
	CLEANUP(vec_free) string_vec warnings = { 0 };
	struct file_search search = { .symfs = symfs, .notes = &notes };
	CLEANUP(source_closep) struct source *source = NULL;

	TRY(read_addresses(&addresses));
	TRY(vec_resize(&chains, addresses.count));
	TRY(source_open(&search, fd, path, detail, 0, &source));
	TRY(source_resolve(source, addresses.items, addresses.count, chains.items));
	TRY(notes_list(&notes, &warnings));

	struct json json = json_begin_document(stdout);
	json_begin_array(&json, "chains");
	vec_for_each (chain, &chains)
		write_chain(&json, chain);
	json_end_array(&json);
	json_begin_array(&json, "warnings");
	vec_for_each (warning, &warnings)
		json_string(&json, NULL, *warning);
	json_end_array(&json);
	json_end_object(&json);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return EXIT_FAILURE;

	CLEANUP(sonde_error_freep)
	struct sonde_error *error = symbolize(
		argv[2], argv[3], strcmp(argv[1], "lines") == 0 ? SOURCE_LINES : SOURCE_FUNCTIONS);
	if (error)
		fprintf(stderr, "%s\n", sonde_error_message(error));
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
