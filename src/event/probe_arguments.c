#include "event/probe_arguments.h"

#include <ctype.h>
#include <inttypes.h>

#include "arch/arch.h"
#include "base/parse.h"
#include "base/words.h"

enum {
	MAX_REGISTER_ARGUMENTS = 6,
	MAX_MARKER_ARGUMENTS = 12,
	WORD_BYTES = 48,
};

/* Where integers are passed, by the kernel's names for registers. */
static const struct argument_convention {
	const struct arch *arch;
	bool is_go;
	const char *registers[MAX_REGISTER_ARGUMENTS];
} conventions[] = {
	{ &arch_x86_64, false, { "di", "si", "dx", "cx", "r8", "r9" } },
	{ &arch_x86_64, true, { "ax", "bx", "cx", "di", "si", "r8" } },
	{ &arch_arm64, false, { "x0", "x1", "x2", "x3", "x4", "x5" } },
	{ &arch_arm64, true, { "x0", "x1", "x2", "x3", "x4", "x5" } },
	{ &arch_arm, false, { "r0", "r1", "r2", "r3" } },
	{ &arch_riscv64, false, { "a0", "a1", "a2", "a3", "a4", "a5" } },
};

struct value {
	char fetch[2 * WORD_BYTES];
	/* Empty for a word in hexadecimal. */
	char type[8];
};

/* The kernel has one name for all widths of a register: ax for rax, eax and al; r8 for r8d. */
static bool name_x86_register(const char *text, char name[WORD_BYTES])
{
	static const char *const spellings[][5] = {
		{ "ax", "rax", "eax", "al" },  { "bx", "rbx", "ebx", "bl" },
		{ "cx", "rcx", "ecx", "cl" },  { "dx", "rdx", "edx", "dl" },
		{ "si", "rsi", "esi", "sil" }, { "di", "rdi", "edi", "dil" },
		{ "bp", "rbp", "ebp", "bpl" }, { "sp", "rsp", "esp", "spl" },
	};

	if (*text++ != '%')
		return false;
	if (text[0] == 'r' && isdigit((unsigned char)text[1])) {
		int length = strspn(text, "r0123456789");

		return !text[length + strspn(text + length, "dwb")] &&
		       snprintf(name, WORD_BYTES, "%.*s", length, text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		for (const char *const *spelling = spellings[i]; *spelling; spelling++)
			if (strcmp(text, *spelling) == 0)
				return snprintf(name, WORD_BYTES, "%s", spellings[i][0]);
	return false;
}

static bool is_x86(const struct arch *arch)
{
	return arch == &arch_x86_64 || arch == &arch_i386;
}

static bool name_register(const struct arch *arch, const char *text, char name[WORD_BYTES])
{
	uint64_t number;

	if (is_x86(arch))
		return name_x86_register(text, name);
	if (arch != &arch_arm64)
		return false;
	if (strcmp(text, "sp") == 0)
		return snprintf(name, WORD_BYTES, "sp");
	return (*text == 'x' || *text == 'w') && parse_u64(text + 1, &number) && number <= 30 &&
	       snprintf(name, WORD_BYTES, "x%" PRIu64, number);
}

/*
 * A constant, a register, or memory at an offset from one: "-8(%rbp)" or "[sp, 16]". The kernel
 * cannot add two registers, as in "(%r8,%rax,4)".
 */
static bool translate_operand(const struct arch *arch, char *text, struct value *value)
{
	const char *base = text, *displacement = NULL;
	char name[WORD_BYTES];
	int64_t number = 0;

	/* On x86, a number with no $ is an address. */
	if ((*text == '$') == is_x86(arch) && parse_i64(text + (*text == '$'), &number))
		return snprintf(value->fetch, sizeof(value->fetch), "\\%" PRId64, number);
	if (*text == '[' && text_ends_with(text, "]")) {
		text++;
		base = words_next(&text, ",]");
		displacement = words_next(&text, "]");
	} else if (strchr(text, '(') && text_ends_with(text, ")")) {
		displacement = words_next(&text, "(");
		base = words_next(&text, ")");
	}
	if (!name_register(arch, base, name) ||
	    (displacement && *displacement && !parse_i64(displacement, &number)))
		return false;
	if (displacement)
		return snprintf(value->fetch, sizeof(value->fetch), "%+" PRId64 "(%%%s)", number,
				name);
	return snprintf(value->fetch, sizeof(value->fetch), "%%%s", name);
}

/* Operands are "SIZE@PLACE" with spaces between them, and a negative size means signed. */
static bool find_operand(const struct arch *arch, const char *operands, unsigned int index,
			 struct value *value)
{
	const char *start = operands + strspn(operands, " "), *end = start;
	char text[WORD_BYTES], *place = text;
	int64_t size_bytes;

	for (unsigned int i = 0; i <= index; i++) {
		start = end + strspn(end, " ");
		end = start + strcspn(start, " [");
		if (*end == '[')
			end += strcspn(end, "]") + !!strchr(end, ']');
	}
	if (snprintf(text, sizeof(text), "%.*s", (int)(end - start), start) >= WORD_BYTES ||
	    !parse_i64(strsep(&place, "@"), &size_bytes) || !place || size_bytes < -8 ||
	    size_bytes > 8 || __builtin_popcount(abs((int)size_bytes)) != 1)
		return false;
	snprintf(value->type, sizeof(value->type), "%c%d", size_bytes < 0 ? 's' : 'u',
		 (uint8_t)(8 * abs((int)size_bytes)));
	return translate_operand(arch, place, value);
}

static bool find_register(const struct probe_search *search, const struct probe_site *site,
			  unsigned int index, struct value *value)
{
	/* A Go program may have C functions too, whose names have no package. */
	bool is_go = search->is_go && strchr(site->name, '.');

	/* Go's assembly functions take their arguments on the stack. */
	if (is_go && text_ends_with(site->name, ".abi0"))
		return false;
	for (size_t i = 0; index < MAX_REGISTER_ARGUMENTS && i < ARRAY_SIZE(conventions); i++)
		if (conventions[i].arch == search->arch && conventions[i].is_go == is_go &&
		    conventions[i].registers[index])
			return snprintf(value->fetch, sizeof(value->fetch), "%%%s",
					conventions[i].registers[index]);
	return false;
}

/* @index is 0 for arg1. */
static bool find_argument(const struct probe_arguments *arguments, const struct probe_site *site,
			  unsigned int index, struct value *value)
{
	const struct probe_search *search = arguments->search;

	*value = (struct value){ 0 };
	/* Past a function's entry its registers hold other things. */
	if (search->kind != EVENT_USDT)
		return search->kind != EVENT_KRETPROBE &&
		       (search->path || !strchr(site->name, '+')) &&
		       find_register(search, site, index, value);
	if (index >= MAX_MARKER_ARGUMENTS ||
	    !find_operand(search->arch, site->operands, index, value))
		return false;
	for (size_t i = 0; i < arguments->site_count; i++) {
		struct value other;

		if (!find_operand(search->arch, arguments->sites[i].operands, index, &other) ||
		    strcmp(other.type, value->type) != 0)
			return false;
	}
	return true;
}

static void append_defaults(const struct probe_arguments *arguments, const struct probe_site *site,
			    struct buffer *definition)
{
	struct value value;

	if (arguments->search->kind == EVENT_KRETPROBE)
		buffer_append_string(definition, " retval=$retval");
	for (unsigned int index = 0; index < MAX_MARKER_ARGUMENTS; index++)
		if (find_argument(arguments, site, index, &value))
			buffer_printf(definition, " arg%u=%s%s%s", index + 1, value.fetch,
				      *value.type ? ":" : "", value.type);
}

/* @text is tracefs's own syntax, but for an argN or a retval inside all its parentheses. */
static struct sonde_error *append_given(const struct probe_arguments *arguments,
					const struct probe_site *site, char *text,
					struct buffer *definition)
{
	const char *name = strchr(text, '=') ? words_next(&text, "=") : NULL;
	const char *fetch = words_next(&text, ":"), *type = text ? words_trim(text) : "";
	const char *core = strrchr(fetch, '(') ? strrchr(fetch, '(') + 1 : fetch;
	int core_length = strcspn(core, ")");
	struct value value = { 0 };
	char word[WORD_BYTES];
	uint64_t number;

	if (!core_length || core_length >= WORD_BYTES || strpbrk(fetch, " \t#") ||
	    strpbrk(type, " \t#") || (name && (!*name || strpbrk(name, " \t#"))))
		return error_new(
			SONDE_ERROR_USAGE,
			"an argument is written [NAME=]VALUE[:TYPE], as in count=arg3:u32");
	snprintf(word, sizeof(word), "%.*s", core_length, core);
	if (text_starts_with(word, "arg") && parse_u64(word + strlen("arg"), &number)) {
		if (!number || number > UINT8_MAX ||
		    !find_argument(arguments, site, number - 1, &value))
			return error_new(SONDE_ERROR_USAGE, "this probe has no %s that can be read",
					 word);
	} else {
		snprintf(value.fetch, sizeof(value.fetch), "%s%s",
			 strcmp(word, "retval") == 0 ? "$" : "", word);
	}
	if (!*type && core == fetch)
		type = value.type;
	/* A string is at the address that a value gives. */
	bool needs_load = core == fetch && text_ends_with(type, "string") && *word != '@' &&
			  strcmp(word, "$comm") != 0;

	buffer_printf(definition, " %s=%s%.*s%s%s%s%s%s", name ?: word + strspn(word, "%$@"),
		      needs_load ? "+0(" : "", (int)(core - fetch), fetch, value.fetch,
		      core + core_length, needs_load ? ")" : "", *type ? ":" : "", type);
	return NULL;
}

struct sonde_error *probe_arguments_append(const struct probe_arguments *arguments,
					   const struct probe_site *site, struct buffer *definition)
{
	if (!arguments->text) {
		append_defaults(arguments, site, definition);
		return NULL;
	}

	CLEANUP(freep) char *copy = strdup(arguments->text);
	char *rest = copy;

	if (!copy)
		return error_no_memory();
	for (char *word; (word = words_next(&rest, ","));)
		if (*word)
			TRY(append_given(arguments, site, word, definition));
	return NULL;
}
