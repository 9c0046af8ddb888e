/* The functions that branches come from and go to. Equal functions have equal addresses. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

struct binary;
struct site;
struct symbol;

/* What some runtimes' functions do to the stack, which their branches alone do not show. */
enum function_role {
	ROLE_PLAIN,
	/* Go: leaves the goroutine for the scheduler's stack. */
	ROLE_PARKS_GOROUTINE,
	/* Go: continues some goroutine. */
	ROLE_RESUMES_GOROUTINE,
	/* Returns in order to make an indirect call or jump: a retpoline. */
	ROLE_THUNK,
	/* Leaves for the middle of another function only to unwind to it. */
	ROLE_UNWINDS,
	/* Replaces the program. */
	ROLE_EXECS,
};

struct function {
	/* Dense, in the order of first sight. */
	uint32_t index;
	/* Shared by a function and its cold part, which are one frame. */
	uint32_t family;
	/* As shown, without any ".cold". */
	const char *name;
	/* With it. */
	const char *whole_name;
	/* The path of its binary, or "". */
	const char *module;
	bool is_cold;
	/* Code without a symbol, so its extent and its entry are not known. */
	bool is_unnamed;
	enum function_role role;

	/* As given to function_named(). */
	uint64_t entry;
	/* Where to find its source. Both are null, or neither. */
	struct binary *binary;
	const struct symbol *symbol;
	/* Null and 0 until someone knows. */
	const char *file;
	uint32_t line;
};

/* A zeroed one is empty and ready. It belongs to one thread at a time. */
struct function_table {
	VEC(struct function *) functions;
	struct intern_table keys, families, strings;
	struct index_map by_symbol;
	struct buffer scratch;
	struct arena arena;
};

/* @entry, in any terms, tells apart namesakes in one module. An empty @name is unnamed code. */
MUST_CHECK struct sonde_error *function_named(struct function_table *table, struct slice name,
					      struct slice module, uint64_t entry,
					      struct function **function);

/* The function that holds @site. Its binary must last until function_table_locate(). */
MUST_CHECK struct sonde_error *function_at(struct function_table *table, const struct site *site,
					   struct function **function);

/* Gives each function that has a binary the file and line at which it starts. */
MUST_CHECK struct sonde_error *function_table_locate(struct function_table *table,
						     unsigned int jobs);

void function_table_free(struct function_table *table);
