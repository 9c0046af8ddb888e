/* What is asked of one compilation unit, and the two readers that answer: scopes and lines. */
#pragma once

#include "binary/dwarf/source_file.h"

#define NO_SCOPE UINT32_MAX

struct source_query {
	uint64_t address;
	/* In the caller's batch. */
	size_t index;
	/* The innermost function, as an index into the scopes. */
	uint32_t scope;
	bool has_row;
	uint32_t file_number;
	uint32_t line;
};

/* In ascending order of address. */
typedef VEC(struct source_query) source_query_vec;

static inline size_t source_query_first_from(const source_query_vec *queries, uint64_t address)
{
	return PARTITION_POINT(i, queries->count, queries->items[i].address < address);
}

/* A function, or one inlined copy of it. */
struct source_scope {
	Dwarf_Die die;
	const char *function;
	/* Of its definition, or UINT32_MAX unless it is private to the unit. */
	uint32_t private_file_number;
	/* What it was inlined into, which comes earlier in the vector, and where. */
	uint32_t caller;
	uint32_t call_file_number;
	uint32_t call_line;
};

typedef VEC(struct source_scope) source_scope_vec;

/* Sets each query's scope. After SONDE_ERROR_FORMAT, what was found so far still holds. */
MUST_CHECK struct sonde_error *source_scopes_find(const struct source_file *file, Dwarf_Die *unit,
						  source_query_vec *queries,
						  source_scope_vec *scopes);

/* From return addresses to the names of the functions called. */
DEFINE_MAP(callee_map, uint64_t, const char *, hash_u64, equal_u64)

/* Damage ends these walks early, and is no error. */
MUST_CHECK struct sonde_error *source_calls_find(Dwarf_Die *unit, struct callee_map *callees);
MUST_CHECK struct sonde_error *source_definitions_find(Dwarf_Die *unit, struct intern_table *names);
bool source_inlined_find(Dwarf_Die *parent, unsigned int depth, const char *function);

/* The linkage name, or else the plain name. Null if there is neither. */
const char *source_function_name(Dwarf_Die *die);

/* Completes the plain names of inlined C++ functions with their scopes, keeping them in @names. */
MUST_CHECK struct sonde_error *source_names_qualify(Dwarf_Die *unit, source_scope_vec *scopes,
						    struct intern_table *names);

struct line_table_path {
	const char *name;
	uint64_t directory_number;
	/* The whole path, once it has been asked for. */
	const char *joined;
	const uint8_t *md5;
};

typedef VEC(struct line_table_path) line_table_path_vec;

/* The names in a unit's line table, indexed as its rows and its inlined calls number them. */
struct line_table {
	line_table_path_vec directories;
	line_table_path_vec files;
};

/* Sets each query's row, if @queries is not null. After SONDE_ERROR_FORMAT, what was found so far
 * still holds. */
MUST_CHECK struct sonde_error *line_table_read(struct line_table *table,
					       const struct source_file *file, Dwarf_Die *unit,
					       source_query_vec *queries);

/* Yields the file's path, kept in @paths, or null if the table has no such file. */
MUST_CHECK struct sonde_error *line_table_path(struct line_table *table, uint32_t file_number,
					       struct intern_table *paths, const char **path);

void line_table_free(struct line_table *table);

/* Appends the C and C++ functions that have code in @unit, whose files @table numbers. */
MUST_CHECK struct sonde_error *source_definitions_locate(Dwarf_Die *unit, struct line_table *table,
							 struct intern_table *paths,
							 source_definition_vec *definitions);
