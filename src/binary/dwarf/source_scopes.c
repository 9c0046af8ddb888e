/* Finds the functions and inlined calls around a batch of addresses, in one walk of a unit. */
#include <dwarf.h>

#include "binary/dwarf/source_unit.h"

enum {
	MAX_DEPTH = 1000
};

struct walk {
	const struct source_file *file;
	source_query_vec *queries;
	source_scope_vec *scopes;
	/* Queries that no function has claimed. */
	size_t unclaimed;
	/* Also look inside types and other functions, where lambdas and nested functions are. */
	bool thorough;
};

static struct sonde_error *damaged(void)
{
	return error_new(SONDE_ERROR_FORMAT, "%s", dwarf_errmsg(-1));
}

static uint32_t number_or(Dwarf_Die *die, unsigned int name, uint32_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static uint32_t find_private_file(Dwarf_Die *die)
{
	Dwarf_Attribute file;
	Dwarf_Word number;

	/* After LTO or dwz, the number may be from another unit's table. */
	if (dwarf_hasattr_integrate(die, DW_AT_external) ||
	    dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &file), &number) != 0 ||
	    file.cu != die->cu)
		return UINT32_MAX;
	return number;
}

/* Moves the queries that @die covers from @caller to the scope that will be added next. */
static struct sonde_error *claim_queries(struct walk *walk, Dwarf_Die *die, uint32_t caller,
					 size_t *claimed)
{
	source_query_vec *queries = walk->queries;
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (!source_file_has_code_at(walk->file, start))
			continue;
		for (size_t i = source_query_first_from(queries, start);
		     i < queries->count && queries->items[i].address < end; i++) {
			if (queries->items[i].scope == caller) {
				queries->items[i].scope = walk->scopes->count;
				++*claimed;
			}
		}
	}
	return next < 0 ? damaged() : NULL;
}

/* Yields NO_SCOPE if none of the queries lies in the function @die. */
static struct sonde_error *enter_function(struct walk *walk, Dwarf_Die *die, uint32_t caller,
					  uint32_t *scope)
{
	size_t claimed = 0;

	TRY(vec_reserve(walk->scopes, 1));
	struct sonde_error *error = claim_queries(walk, die, caller, &claimed);
	*scope = claimed ? walk->scopes->count : NO_SCOPE;
	if (!claimed)
		return error;

	walk->scopes->items[walk->scopes->count++] = (struct source_scope){
		.die = *die,
		.function = source_function_name(die),
		.private_file_number = find_private_file(die),
		.caller = caller,
		.call_file_number = number_or(die, DW_AT_call_file, UINT32_MAX),
		.call_line = number_or(die, DW_AT_call_line, 0),
	};
	if (caller == NO_SCOPE)
		walk->unclaimed -= claimed;
	return error;
}

static struct sonde_error *visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope,
					  unsigned int depth);

static struct sonde_error *visit(struct walk *walk, Dwarf_Die *die, uint32_t scope,
				 unsigned int depth)
{
	bool descend = false;

	switch (dwarf_tag(die)) {
	case DW_TAG_invalid:
		return damaged();
	case DW_TAG_subprogram:
		TRY(enter_function(walk, die, NO_SCOPE, &scope));
		descend = scope != NO_SCOPE;
		break;
	case DW_TAG_inlined_subroutine:
		if (scope != NO_SCOPE)
			TRY(enter_function(walk, die, scope, &scope));
		descend = scope != NO_SCOPE;
		break;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		descend = true;
		break;
	default:
		break;
	}
	return descend || walk->thorough ? visit_children(walk, die, scope, depth + 1) : NULL;
}

static struct sonde_error *visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope,
					  unsigned int depth)
{
	Dwarf_Die die;
	int status;

	if (depth > MAX_DEPTH)
		return error_new(SONDE_ERROR_FORMAT, "scopes nest more than %d deep", MAX_DEPTH);
	for (status = dwarf_child(parent, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		TRY(visit(walk, &die, scope, depth));
		if (scope == NO_SCOPE && !walk->unclaimed)
			break;
	}
	return status < 0 ? damaged() : NULL;
}

struct sonde_error *source_scopes_find(const struct source_file *file, Dwarf_Die *unit,
				       source_query_vec *queries, source_scope_vec *scopes)
{
	struct walk walk = {
		.file = file, .queries = queries, .scopes = scopes, .unclaimed = queries->count
	};

	TRY(visit_children(&walk, unit, NO_SCOPE, 0));
	walk.thorough = true;
	return walk.unclaimed ? visit_children(&walk, unit, NO_SCOPE, 0) : NULL;
}
