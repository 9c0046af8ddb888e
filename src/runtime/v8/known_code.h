/*
 * The code that has been read, and the checks that it is still there. Only the readers of bytecode
 * and of machine code include this.
 */
#pragma once

#include "runtime/v8/code.h"

MUST_CHECK struct sonde_error *v8_code_new(struct v8_code **code);
void v8_code_free(struct v8_code *code);
DEFINE_CLEANUP(struct v8_code, v8_code_free)

/* What comes before the first entry of a table belongs to the function's first line. */
MUST_CHECK struct sonde_error *v8_code_start_positions(struct v8_code *code, bool has_table);

/* What is read again to check @code: the header of @object and these witnesses, up to the first
 * that is missing. */
void v8_code_set_identity(struct v8_code *code, const struct v8_object *object,
			  struct v8_witness own, struct v8_witness second);

/* The code that was last seen at @address, or null. */
struct v8_code *v8_codes_find(const struct v8_codes *codes, uint64_t address);

/* Takes *@code, in place of all that it overlaps. */
MUST_CHECK struct sonde_error *v8_codes_keep(struct v8_codes *codes, struct v8_code **code);

/*
 * Code that has lasted, and still runs for the same closure, is checked less often. For that to go
 * wrong, a collection would have to replace both, and at the same addresses.
 */
bool v8_code_is_settled(const struct v8_code *code, uint64_t closure, uint64_t time_ns);

/* One check serves all the samples that were taken before it. */
bool v8_code_is_current(const struct v8_codes *codes, struct v8_code *code, uint64_t time_ns);

/* Yields @code, which may be null, if it is likely to have been there at @time_ns. */
struct v8_code *v8_code_if_there(struct v8_code *code, uint64_t time_ns);

/* The bytecode that a function's data, or baseline code, leads to. */
struct v8_object v8_unwrap_bytecode(struct v8_heap *heap, uint64_t pointer);

static inline struct cursor cursor_of(const struct buffer *buffer)
{
	return cursor_over(buffer->bytes.items, buffer->bytes.count);
}
