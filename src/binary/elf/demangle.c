#include <ctype.h>
#include <libiberty/demangle.h>

/* libiberty has one of its own. */
#undef ARRAY_SIZE

#include "base/text.h"
#include "binary/elf/symbol.h"

enum {
	/* A name can refer back to its own parts, and so grow exponentially. */
	MAX_SHOWN_BYTES = 1 << 20
};

size_t symbol_name_length(const char *name)
{
	const char *at = strchr(name, '@');

	if (at && at != name && (at[1] == '@' || isupper((unsigned char)at[1])))
		return at - name;
	return strlen(name);
}

static void append_piece(const char *piece, size_t length, void *shown)
{
	struct buffer *buffer = shown;

	if (buffer->bytes.count < MAX_SHOWN_BYTES)
		buffer_append(buffer, piece, length);
}

/* Rust goes first, because its older scheme is also valid C++. */
static bool demangle_rust(const char *name, struct buffer *shown)
{
	buffer_clear(shown);
	return rust_demangle_callback(name, DMGL_RUST, append_piece, shown);
}

static bool demangle_cxx(const char *name, enum demangle_style style, struct buffer *shown)
{
	static const int options[] = {
		[DEMANGLE_NAME] = DMGL_NO_OPTS,
		[DEMANGLE_OVERLOAD] = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP,
		[DEMANGLE_SIGNATURE] = DMGL_PARAMS | DMGL_ANSI,
	};
	/* libiberty drops ".cold" and its like along with the parameters. */
	const char *clone = style == DEMANGLE_SIGNATURE ? NULL : strchr(name, '.');
	CLEANUP(freep) char *original = clone ? strndup(name, clone - name) : NULL;

	buffer_clear(shown);
	if (!cplus_demangle_v3_callback(original ?: name, options[style], append_piece, shown))
		return false;
	if (clone)
		buffer_printf(shown, " [clone %s]", clone);
	return true;
}

static bool demangle_d(const char *name, struct buffer *shown)
{
	CLEANUP(freep) char *plain = dlang_demangle(name, DMGL_DLANG);

	buffer_clear(shown);
	if (plain)
		buffer_append_string(shown, plain);
	return plain;
}

/* "camlStdlib__List__map_123" is Stdlib.List.map_123, and "$2b" stands for '+'. */
static bool demangle_ocaml(const char *name, struct buffer *shown)
{
	if (!text_starts_with(name, "caml") || !isupper((unsigned char)name[strlen("caml")]))
		return false;
	for (const char *next = name + strlen("caml"); *next; next++) {
		char character = *next;

		if (next[0] == '_' && next[1] == '_') {
			character = '.';
			next++;
		} else if (next[0] == '$' && next[1] >= '2' && next[1] <= '7' &&
			   isxdigit((unsigned char)next[2])) {
			character = (char)strtoul((char[]){ next[1], next[2], 0 }, NULL, 16);
			next += 2;
		}
		buffer_append(shown, &character, 1);
	}
	return true;
}

/* What link-time optimisation adds to keep local names apart. It changes with every build. */
static void remove_llvm_suffix(char *name)
{
	char *suffix = strstr(name, ".llvm.");

	if (suffix && !suffix[strlen(".llvm.") + strspn(suffix + strlen(".llvm."), "0123456789")])
		*suffix = '\0';
}

static bool demangle_bare(const char *name, enum demangle_style style, struct buffer *shown)
{
	if (text_starts_with(name, "_Z"))
		return demangle_rust(name, shown) || demangle_cxx(name, style, shown);
	if (text_starts_with(name, "_R"))
		return demangle_rust(name, shown);
	if (text_starts_with(name, "_D"))
		return demangle_d(name, shown);
	return demangle_ocaml(name, shown);
}

void demangle(const char *name, enum demangle_style style, struct buffer *shown)
{
	const char *suffix = text_ends_with(name, "@plt") ? "@plt" : "";
	size_t length = MIN(symbol_name_length(name), strlen(name) - strlen(suffix));
	CLEANUP(freep) char *bare = strndup(name, length);
	CLEANUP(buffer_free) struct buffer plain = { 0 };

	if (!bare) {
		shown->failed = true;
		return;
	}
	remove_llvm_suffix(bare);

	bool usable = demangle_bare(bare, style, &plain) && !plain.failed &&
		      plain.bytes.count < MAX_SHOWN_BYTES;

	buffer_append_string(shown, usable ? buffer_string(&plain) : bare);
	buffer_append_string(shown, suffix);
}
