/* The names, scripts and lines of JavaScript's functions. */
#pragma once

#include "base/intern.h"
#include "runtime/v8/heap.h"

struct v8_script;

DEFINE_MAP(v8_script_map, uint64_t, struct v8_script *, hash_u64, equal_u64)

struct v8_functions {
	struct v8_heap *heap;
	struct v8_script_map scripts;
	struct intern_table names;
	/* Roughly, of all that is kept. */
	size_t size_bytes;
};

/* Valid until its struct v8_functions is freed. */
struct v8_function {
	/* Null if it could not be read. */
	const char *name;
	const struct v8_script *script;
	/* Offsets in the source. */
	uint32_t start, end;
	/* Where its SharedFunctionInfo was. */
	uint64_t shared;
	/* Its number in its script, and the script's in the heap. */
	struct v8_witness number, script_number;
};

/* Leaves it empty and ready. */
void v8_functions_free(struct v8_functions *functions);

/* From a pointer to its SharedFunctionInfo. */
MUST_CHECK struct sonde_error *v8_function_read(struct v8_functions *functions, uint64_t shared,
						struct v8_function *function);

static inline bool v8_function_equal(const struct v8_function *a, const struct v8_function *b)
{
	return a->name == b->name && a->script == b->script;
}

/* An offset outside of the function gives no line. */
struct managed_frame v8_function_frame(const struct v8_function *function, uint32_t source_offset);
