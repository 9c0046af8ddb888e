/* Where a release of CPython keeps things. From 3.13 it says so itself. */
#pragma once

#include "os/memory.h"
#include "runtime/runtime.h"

/* Offsets in the structures that they are named after. */
enum python_field {
	PY_RUNTIME_INTERPRETERS,
	PY_INTERPRETER_NEXT,
	PY_INTERPRETER_THREADS,
	PY_THREAD_NEXT,
	PY_THREAD_PTHREAD,
	/* From 3.11. */
	PY_THREAD_TID,
	/* Not in 3.11 and 3.12, which keep it in the loop's record. */
	PY_THREAD_FRAME,
	/* 3.10 to 3.12: a record on the C stack for each running loop. */
	PY_THREAD_LOOP,
	PY_LOOP_FRAME,
	PY_LOOP_PREVIOUS,
	PY_FRAME_PREVIOUS,
	PY_FRAME_CODE,
	/* An index to 3.10, and then a pointer. */
	PY_FRAME_INSTRUCTION,
	/* In 3.11, whether it is the first frame of a loop. */
	PY_FRAME_OWNER,
	PY_CODE_FILE,
	/* Qualified from 3.11. */
	PY_CODE_NAME,
	PY_CODE_LINES,
	PY_CODE_FIRST_LINE,
	PY_CODE_BYTECODE,
	PY_BYTES_SIZE,
	PY_BYTES_DATA,
	PY_STRING_STATE,
	PY_STRING_LENGTH,
	PY_STRING_ASCII_DATA,
	/* From 3.14, free-threaded: each thread runs a copy of the bytecode. */
	PY_FRAME_COPY,
	PY_CODE_COPIES,
	PY_FIELD_COUNT
};

struct python_layout {
	/* 0 until the layout is known. */
	unsigned int minor;
	bool has_bytecode_copies;
	uint32_t at[PY_FIELD_COUNT];
	uint64_t runtime;
	struct address_range machinery, loop;
};

/* Leaves @layout alone while the process's data cannot be read yet. */
MUST_CHECK struct sonde_error *python_layout_learn(const struct runtime_image *image,
						   struct python_layout *layout);
