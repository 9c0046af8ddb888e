/* From a Python frame to its function and line, through what is remembered of its code object. */
#pragma once

#include "os/snapshot.h"
#include "runtime/python/layout.h"

/* The frame is one of the interpreter's own, or is not what it seemed. */
enum {
	PY_FRAME_HIDDEN = UINT32_MAX,
	PY_FRAME_UNREADABLE = UINT32_MAX - 1,
};

enum {
	PY_MAX_DOUBTED = 32
};

struct python_code;

DEFINE_MAP(python_code_map, uint64_t, struct python_code *, hash_u64, equal_u64)

/* Set the first two and leave the rest zeroed. */
struct python_codes {
	const struct python_layout *layout;
	struct frame_table *frames;

	/* By address. */
	struct python_code_map known;
	/* Those that have named a frame, and whose names have yet to be checked. */
	struct python_code *doubted[PY_MAX_DOUBTED];
	size_t doubted_count;
	bool has_misnamed;
	VEC(uint8_t) characters;
};

void python_codes_free(struct python_codes *codes);

/* Yields a number from the frame table, or one of the two above. It has yet to be confirmed. */
MUST_CHECK struct sonde_error *python_name_frame(struct python_codes *codes,
						 struct snapshot *snapshot, uint64_t frame,
						 uint64_t time_ns, uint32_t *number);

/* False if a frame since the last call was misnamed. Naming it again then puts that right. */
bool python_codes_confirm(struct python_codes *codes, pid_t pid);
