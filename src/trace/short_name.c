#include "trace/short_name.h"

#include <ctype.h>
#include <dlfcn.h>

#include "base/text.h"
#include "capture/image.h"

#define ABI_TAG "[abi:"

static bool is_in_identifier(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* Past the bracket that closes the one at @open. Rust's arrows close nothing. */
static const char *skip_arguments(const char *open)
{
	size_t depth = 0;

	do
		depth += (*open == '<') - (*open == '>' && open[-1] != '-');
	while (*++open && depth);
	return open;
}

/* Rust's "<a::B<T>>::run::<u8>" becomes "a::B::run", as "a::B<T>::run[abi:cxx11]" does. */
static void append_bare(const char *name, struct buffer *bare)
{
	for (const char *next = name + (*name == '<'); *next;) {
		size_t length = 1;

		if (text_starts_with(next, "operator") &&
		    (next == name || !is_in_identifier(next[-1])))
			length = strlen("operator") + strspn(next + strlen("operator"), "<>=-");
		if (text_starts_with(next, ABI_TAG) && strchr(next, ']')) {
			next = strchr(next, ']') + 1;
		} else if (*next == '<' || text_starts_with(next, "::<")) {
			next = skip_arguments(strchr(next, '<'));
		} else {
			buffer_append(bare, next, *next == '>' ? 0 : length);
			next += length;
		}
	}
}

static bool is_end_of(const char *end, const char *name)
{
	size_t before = strlen(name) - strlen(end);

	return text_ends_with(name, end) && (!before || strchr(":.", name[before - 1]));
}

bool short_name_fits(const char *short_name, const char *full_name)
{
	CLEANUP(buffer_free) struct buffer bare = { 0 };

	if (equal_string(short_name, full_name))
		return false;
	if (is_end_of(short_name, full_name))
		return true;
	if (strpbrk(full_name, "<["))
		append_bare(full_name, &bare);
	return is_end_of(short_name, buffer_string(&bare));
}

/* A mangled name spells out its last identifier, so most need not be demangled to be ruled out. */
static const char *last_identifier(const char *name)
{
	const char *colon = strrchr(name, ':'), *last = colon ? colon + 1 : name;

	for (const char *next = last; *next; next++)
		if (!is_in_identifier(*next))
			return "";
	return last;
}

struct sonde_error *short_name_list(struct binary *binary, const char *short_name,
				    struct intern_table *full_names)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *identifier = last_identifier(short_name), *kept;

	TRY(binary_list_functions(binary, NULL, &symbols));
	vec_for_each (symbol, &symbols) {
		if (!strstr((*symbol)->name, identifier) || (*symbol)->flags & SYMBOL_PLT)
			continue;
		buffer_clear(&name);
		symbol_demangle(*symbol, DEMANGLE_NAME, &name);
		if (short_name_fits(short_name, buffer_string(&name)))
			TRY(intern_string(full_names, buffer_string(&name), &kept));
	}
	return buffer_check(&name);
}

static bool is_imported(int fd, const char *name)
{
	CLEANUP(image_symbols_free) struct image_symbols symbols = { 0 };

	if (!image_symbols_load(fd, &symbols))
		return false;
	for (size_t i = 0; i < symbols.count; i++)
		if (symbols.items[i].st_name < symbols.names_bytes &&
		    equal_string(symbols.names + symbols.items[i].st_name, name))
			return true;
	return false;
}

bool short_name_is_taken(int fd, const char *short_name)
{
	return dlsym(RTLD_DEFAULT, short_name) || is_imported(fd, short_name);
}
