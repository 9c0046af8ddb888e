/* From a Python frame to its function and line, through what is remembered of its code object. */
#pragma once

#include "os/snapshot.h"
#include "runtime/python/layout.h"

/* The frame is one of the interpreter's own, or is not what it seemed. */
enum {
	PY_FRAME_HIDDEN = UINT32_MAX,
	PY_FRAME_UNREADABLE = UINT32_MAX - 1,
};

struct python_code;

DEFINE_MAP(python_code_map, uint64_t, struct python_code *, hash_u64, equal_u64)

/* Set the first two and leave the rest zeroed. */
struct python_codes {
	const struct python_layout *layout;
	struct frame_table *frames;

	/* By address. */
	struct python_code_map known;
};

void python_codes_free(struct python_codes *codes);

/* Yields a number from the frame table, or one of the two above. */
MUST_CHECK struct sonde_error *python_name_frame(struct python_codes *codes,
						 struct snapshot *snapshot, uint64_t frame,
						 uint64_t time_ns, uint32_t *number);
