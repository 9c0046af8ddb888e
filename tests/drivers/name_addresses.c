/*
 * usage: name_addresses FILE <OFFSETS
 * For each hexadecimal file offset, prints "STATE NAME", or "STATE -" if it has no symbol. Warnings
 * go to standard error.
 */
#include "base/text.h"
#include "binary/binary.h"

static void print_warning(void *context UNUSED, const char *message)
{
	text_write(stderr, message);
	fputc('\n', stderr);
}

static struct sonde_error *name_addresses(const char *path)
{
	static const char *const states[] = { "native", "thumb", "data" };
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct binary *binary;

	notes.on_warning = print_warning;
	TRY(binary_set_new(&(struct binary_options){ .notes = &notes }, &set));
	TRY(binary_set_get(set, &(struct binary_key){ path }, &binary));
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		const struct symbol *symbol = NULL;
		uint64_t address, end;

		if (binary_address(binary, strtoull(line, NULL, 16), 0, 0, &address))
			symbol = binary_find_symbol(binary, address, 0);
		buffer_clear(&name);
		if (symbol)
			symbol_demangle(symbol, DEMANGLE_NAME, &name);
		printf("%s ", states[binary_code_state(binary, address, &end)]);
		text_write(stdout, symbol ? buffer_string(&name) : "-");
		putchar('\n');
	}
	return buffer_check(&name);
}

int main(int argc, char **argv)
{
	return argc != 2 || error_discard(name_addresses(argv[1]));
}
