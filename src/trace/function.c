#include "trace/function.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "replay/inlining.h"

static enum function_role role_of(const char *name)
{
	static const struct {
		const char *prefix;
		enum function_role role;
	} known[] = {
		{ "runtime.mcall", ROLE_PARKS_GOROUTINE },
		{ "runtime.morestack", ROLE_PARKS_GOROUTINE },
		{ "runtime.gogo", ROLE_RESUMES_GOROUTINE },
		{ "__x86_indirect_thunk", ROLE_THUNK },
		{ "__llvm_retpoline_", ROLE_THUNK },
		{ "_Unwind_", ROLE_UNWINDS },
		{ "__longjmp", ROLE_UNWINDS },
		{ "____longjmp_chk", ROLE_UNWINDS },
		{ "caml_raise_exn", ROLE_UNWINDS },
		{ "caml_raise_exception", ROLE_UNWINDS },
		{ "caml_reraise_exn", ROLE_UNWINDS },
		{ "execve", ROLE_EXECS },
		{ "__execve", ROLE_EXECS },
		{ "__GI_execve", ROLE_EXECS },
		{ "__GI___execve", ROLE_EXECS },
	};

	/* Compiled OCaml raises with a plain jump. */
	if (text_starts_with(name, "caml") && isupper((unsigned char)name[strlen("caml")]))
		return ROLE_UNWINDS;
	if (equal_string(name, "gogo"))
		return ROLE_RESUMES_GOROUTINE;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (text_starts_with(name, known[i].prefix))
			return known[i].role;
	return ROLE_PLAIN;
}

/* The length of @name without ".cold" or ".cold.2", which a demangler puts in "[clone ]". */
static size_t hot_length(struct slice name)
{
	static const char cold[] = ".cold", clone[] = " [clone ";
	size_t length = name.length;
	bool is_clone = length && name.bytes[length - 1] == ']';

	length -= is_clone;
	size_t digits = length;
	while (digits && name.bytes[digits - 1] >= '0' && name.bytes[digits - 1] <= '9')
		digits--;
	if (digits && digits < length && name.bytes[digits - 1] == '.')
		length = digits - 1;

	if (length <= strlen(cold) ||
	    memcmp(name.bytes + length - strlen(cold), cold, strlen(cold)) != 0)
		return name.length;
	length -= strlen(cold);
	if (!is_clone)
		return length;
	if (length <= strlen(clone) ||
	    memcmp(name.bytes + length - strlen(clone), clone, strlen(clone)) != 0)
		return name.length;
	return length - strlen(clone);
}

static struct sonde_error *keep(struct function_table *table, struct slice text, const char **copy)
{
	uint32_t id;

	TRY(intern_bytes(&table->strings, text.bytes, text.length, &id));
	*copy = table->strings.strings.items[id];
	return NULL;
}

static struct sonde_error *keep_name(struct function_table *table, struct slice name,
				     struct function *function)
{
	if (name.length) {
		size_t length = hot_length(name);

		function->is_cold = length < name.length;
		TRY(keep(table, name, &function->whole_name));
		return keep(table, (struct slice){ name.bytes, length }, &function->name);
	}

	const char *file = path_last_part(function->module);
	function->is_unnamed = true;
	if (*file == '[')
		function->name = file;
	else
		function->name = *file ? arena_printf(&table->arena, "[%s]", file) : UNKNOWN_NAME;
	function->whole_name = function->name;
	return function->name ? NULL : error_no_memory();
}

struct sonde_error *function_named(struct function_table *table, struct slice name,
				   struct slice module, uint64_t entry, struct function **function)
{
	struct function found = { .index = table->functions.count, .entry = entry };
	uint32_t id;

	TRY(keep(table, module, &found.module));
	buffer_clear(&table->scratch);
	buffer_append(&table->scratch, &found.module, sizeof(found.module));
	buffer_append(&table->scratch, &entry, sizeof(entry));
	buffer_append(&table->scratch, name.bytes, name.length);
	TRY(buffer_check(&table->scratch));
	TRY(vec_reserve(&table->functions, 1));
	TRY(intern_bytes(&table->keys, table->scratch.bytes.items, table->scratch.bytes.count,
			 &id));
	if (id < table->functions.count) {
		*function = table->functions.items[id];
		return NULL;
	}

	TRY(keep_name(table, name, &found));
	const char *family[] = { found.module, found.name };
	TRY(intern_bytes(&table->families, (const char *)family, sizeof(family), &found.family));
	found.role = role_of(found.name);
	*function = arena_copy(&table->arena, &found, sizeof(found));
	return *function ? vec_push(&table->functions, *function) : error_no_memory();
}

struct sonde_error *function_at(struct function_table *table, const struct site *site,
				struct function **function)
{
	const struct symbol *symbol = site->symbol;
	const uint32_t *index = index_map_find(&table->by_symbol, (uintptr_t)symbol);

	if (index) {
		*function = table->functions.items[*index];
		return NULL;
	}

	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *module = site->binary ? binary_path(site->binary) : site->dso ?: "";

	if (symbol || site->is_function)
		site_append_name(site, &name);
	/* Demangling drops the suffix. */
	if (symbol && hot_length(slice_of(symbol->name)) < strlen(symbol->name) &&
	    hot_length(slice_of(buffer_string(&name))) == name.bytes.count)
		buffer_append_string(&name, ".cold");
	TRY(buffer_check(&name));
	TRY(function_named(table, slice_of(buffer_string(&name)), slice_of(module),
			   symbol ? symbol->start : 0, function));
	if (!symbol)
		return NULL;
	(*function)->binary = site->binary;
	(*function)->symbol = symbol;
	return index_map_set(&table->by_symbol, (uintptr_t)symbol, (*function)->index);
}

static struct site entry_site(const struct function *function)
{
	return (struct site){
		.binary = function->binary,
		.symbol = function->symbol,
		.address = function->symbol ? function->symbol->start : 0,
	};
}

struct sonde_error *function_table_locate(struct function_table *table, unsigned int jobs)
{
	CLEANUP(inlining_free) struct inlining inlining = { 0 };

	vec_for_each (function, &table->functions) {
		struct site site = entry_site(*function);

		TRY(inlining_request(&inlining, &site));
	}
	TRY(inlining_resolve(&inlining, SOURCE_LINES_IF_ANY, jobs));
	vec_for_each (function, &table->functions) {
		struct site site = entry_site(*function);
		struct source_chain chain = inlining_find(&inlining, &site);

		if (!chain.count || !chain.frames[chain.count - 1].file)
			continue;
		(*function)->line = chain.frames[chain.count - 1].line;
		TRY(intern_string(&table->strings, chain.frames[chain.count - 1].file,
				  &(*function)->file));
	}
	return NULL;
}

void function_table_free(struct function_table *table)
{
	vec_free(&table->functions);
	intern_table_free(&table->keys);
	intern_table_free(&table->families);
	intern_table_free(&table->strings);
	index_map_free(&table->by_symbol);
	buffer_free(&table->scratch);
	arena_free(&table->arena);
}
