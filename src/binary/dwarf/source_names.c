/*
 * GCC gives no linkage name to a C++ function that is private to its file: a lambda, a static
 * function, or anything in an unnamed namespace. Its plain name, such as "operator()", is shared by
 * unrelated functions, so the scopes around its declaration are put in front.
 */
#include <dwarf.h>

#include "base/buffer.h"
#include "binary/dwarf/source_unit.h"
#include "binary/elf/symbol.h"

enum {
	/* A copy refers to an abstract instance, and that to a declaration; LTO adds a step. */
	MAX_REFERENCES = 8,
	MAX_NESTING = 64,
};

struct declaration {
	Dwarf_Die die;
	const char **name;
};

/* One walk down a unit, which enters only what holds a declaration. */
struct qualifier {
	struct declaration *next, *end;
	struct intern_table *names;
	struct buffer scratch;
};

/* The entries that the walk is inside, innermost first. */
struct nest {
	Dwarf_Die *die;
	const struct nest *outer;
	unsigned int depth;
};

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
	return string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);
}

const char *source_function_name(Dwarf_Die *die)
{
	return linkage_name(die) ?: string_of(die, DW_AT_name);
}

static Dwarf_Die find_declaration(Dwarf_Die die)
{
	for (int i = 0; i < MAX_REFERENCES; i++) {
		Dwarf_Attribute attribute;
		Dwarf_Die referred;

		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
					       ?: dwarf_attr(&die, DW_AT_specification, &attribute),
				       &referred))
			break;
		die = referred;
	}
	return die;
}

static void append_scopes(struct buffer *text, const struct nest *nest)
{
	if (!nest)
		return;

	int tag = dwarf_tag(nest->die), line = 0;
	const char *name = string_of(nest->die, DW_AT_name);

	if (tag == DW_TAG_subprogram && linkage_name(nest->die)) {
		demangle(linkage_name(nest->die), DEMANGLE_NAME, text);
		buffer_append_string(text, "::");
		return;
	}
	append_scopes(text, nest->outer);
	if (name)
		buffer_printf(text, "%s::", name);
	else if (tag == DW_TAG_namespace)
		buffer_append_string(text, "(anonymous namespace)::");
	else if (tag != DW_TAG_lexical_block && dwarf_decl_line(nest->die, &line) == 0)
		buffer_printf(text, "{unnamed at line %d}::", line);
}

static struct sonde_error *qualify_next(struct qualifier *qualifier, const struct nest *nest)
{
	const char **name = qualifier->next++->name;
	struct buffer *text = &qualifier->scratch;

	buffer_clear(text);
	append_scopes(text, nest);
	buffer_append_string(text, *name);
	TRY(buffer_check(text));
	return intern_string(qualifier->names, buffer_string(text), name);
}

/* Whether the next declaration is in @die's unit, and before @limit unless that is null. */
static bool is_due(const struct qualifier *qualifier, const Dwarf_Die *die, const void *limit)
{
	return qualifier->next < qualifier->end && qualifier->next->die.cu == die->cu &&
	       (!limit || qualifier->next->die.addr < limit);
}

/* Damage only ends the walk: the plain names are still true. */
static struct sonde_error *visit_children(struct qualifier *qualifier, Dwarf_Die *parent,
					  const struct nest *nest, const void *limit)
{
	unsigned int depth = nest ? nest->depth + 1 : 0;
	Dwarf_Die die, sibling;
	bool has_more = depth < MAX_NESTING && dwarf_child(parent, &sibling) == 0;

	while (has_more && is_due(qualifier, parent, limit)) {
		die = sibling;
		has_more = dwarf_siblingof(&die, &sibling) == 0;

		const void *end = has_more ? sibling.addr : limit;

		while (is_due(qualifier, parent, end) && qualifier->next->die.addr == die.addr)
			TRY(qualify_next(qualifier, nest));
		if (is_due(qualifier, parent, end))
			TRY(visit_children(qualifier, &die, &(struct nest){ &die, nest, depth },
					   end));
	}
	while (is_due(qualifier, parent, limit))
		qualifier->next++;
	return NULL;
}

static int compare_declarations(const void *left, const void *right)
{
	const struct declaration *a = left, *b = right;

	return COMPARE((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

static bool is_cxx(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static void qualifier_free(struct qualifier *qualifier)
{
	buffer_free(&qualifier->scratch);
}

struct sonde_error *source_names_qualify(Dwarf_Die *unit, source_scope_vec *scopes,
					 struct intern_table *names)
{
	CLEANUP(vec_free) VEC(struct declaration) declarations = { 0 };
	CLEANUP(qualifier_free) struct qualifier qualifier = { .names = names };

	if (!is_cxx(unit))
		return NULL;
	vec_for_each (scope, scopes)
		if (scope->caller != NO_SCOPE && scope->function && !linkage_name(&scope->die))
			TRY(vec_push(&declarations,
				     (struct declaration){ find_declaration(scope->die),
							   &scope->function }));
	if (!declarations.count)
		return NULL;
	vec_sort(&declarations, compare_declarations);
	qualifier.next = declarations.items;
	qualifier.end = declarations.items + declarations.count;

	/* After LTO or dwz, they are in several units. */
	for (Dwarf_Die root; qualifier.next < qualifier.end &&
			     dwarf_diecu(&qualifier.next->die, &root, NULL, NULL);)
		TRY(visit_children(&qualifier, &root, NULL, NULL));
	return NULL;
}
