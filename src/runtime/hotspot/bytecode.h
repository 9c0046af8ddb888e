/* The loops and calls in a method's bytecode, as HotSpot has it after rewriting. */
#pragma once

#include "base/cursor.h"

/* Bytecode indexes, with both ends included. */
struct bci_range {
	uint32_t first, last;
};

enum call_kind {
	CALL_NONE,
	CALL_FIXED,
	CALL_VIRTUAL,
	/* Through an interface or a method handle. */
	CALL_DYNAMIC,
};

struct bytecode {
	uint32_t bci;
	enum call_kind call;
	/* Of a call's entry in the cache of the constant pool. */
	uint16_t cache_index;
	/* The next instruction does not follow it. */
	bool is_end;
	bool is_switch;
	/* Of a branch. It is negative for one that closes a loop. */
	int32_t distance;
};

/* False at the end of @code. */
bool bytecode_next(struct cursor *code, struct bytecode *instruction);

/* Finds the innermost loop around @bci. */
bool bytecode_find_loop(struct cursor code, uint32_t bci, struct bci_range *loop);
