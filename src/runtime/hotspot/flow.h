/*
 * The control flow of a compiled method. It tells how high the frame is at any instruction, and
 * which debug points the processor can have passed last and can come to next.
 */
#pragma once

#include "runtime/hotspot/instruction.h"
#include "runtime/hotspot/nmethod.h"

#define NO_BLOCK UINT32_MAX

/* A run of instructions, of which only the last is of any note. */
struct flow_block {
	uint32_t offset;
	/* From the stack pointer to the caller's. */
	uint32_t height_bytes;
	/* Of the last instruction, if it has a debug point or guards code that has one. Else 0. */
	uint32_t scope;
	/* Where it jumps to. */
	uint32_t target;
	/* The list of the blocks that jump here. */
	uint32_t first_source, next_source;
	/* A block comes after all that lead to it, other than by going round a loop. 0 if none
	 * does. */
	uint32_t order;
	/* Of the last search that came by. */
	uint32_t visit;
	uint8_t control;
	/* The scope is that of a safepoint, which compilers put at the end of a loop. */
	bool is_poll;
};

/* A zeroed one is empty. */
struct flow {
	VEC(struct flow_block) blocks;
	u32_vec pending;
	uint32_t visit;
};

/* Indexes of blocks, with both ends included. */
struct block_range {
	uint32_t first, last;
};

enum {
	MAX_NEIGHBOURS = 16
};

/* What a search has found. */
struct neighbours {
	/* Blocks with a scope. */
	uint32_t blocks[MAX_NEIGHBOURS];
	size_t count;
	/* Where both ways were searched: how many of the first lie ahead. */
	size_t ahead_count;
	/* Some path ends at the method's entry or exit, or could not be followed. */
	bool is_open;
	/* Some path goes round the loop that it was confined to. */
	bool goes_round;
};

MUST_CHECK struct sonde_error *flow_build(struct flow *flow, const struct arch *arch,
					  const struct nmethod *nmethod);
void flow_free(struct flow *flow);

/* NO_BLOCK if the code there could not be decoded. */
uint32_t flow_find_block(const struct flow *flow, uint32_t offset);

/* Whether a path leads from @block back to itself without leaving @range. */
bool flow_is_on_cycle(struct flow *flow, uint32_t block, const struct block_range *range);

/* Finds the innermost loop that @block is part of. */
bool flow_find_loop(struct flow *flow, uint32_t block, struct block_range *loop);

/* Each adds to @found the nearest scope on every path. @loop, if not null, confines the paths. */
void flow_search_ahead(struct flow *flow, uint32_t block, const struct block_range *loop,
		       struct neighbours *found);
void flow_search_behind(struct flow *flow, uint32_t block, const struct block_range *loop,
			struct neighbours *found);
