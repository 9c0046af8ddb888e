/* A thread's stacks as the Firefox Profiler has them: tables that hold only what it uses. */
#pragma once

#include "views/profile/profile.h"

#define FIREFOX_NONE UINT32_MAX

struct firefox_stack {
	uint32_t prefix;
	uint32_t frame;
};

struct firefox_frame {
	const struct profile_frame *source;
	uint32_t inline_depth;
	uint32_t function;
	uint32_t symbol;
};

/* Each stands for the first frame that needed it. */
struct firefox_function {
	const struct profile_frame *source;
	uint32_t name;
	uint32_t file;
	uint32_t resource;
};

/* A resource, or a symbol in one. */
struct firefox_code {
	const struct profile_frame *source;
	uint32_t name;
	uint32_t library;
};

/* Shared by all threads. */
struct firefox_libraries {
	VEC(struct binary *) list;
	struct index_map index;
};

/* Starts zeroed, but for the first two. Indexes may be FIREFOX_NONE. */
struct firefox_tables {
	const struct profile *profile;
	struct firefox_libraries *libraries;

	VEC(struct firefox_stack) stacks;
	VEC(struct firefox_frame) frames;
	VEC(struct firefox_function) functions;
	VEC(struct firefox_code) resources, symbols;
	struct intern_table strings;

	struct index_map stack_index, frame_index, function_index, resource_index, symbol_index;
	u32_vec pending_nodes;
};

/* Yields the stack for a node of the profile, adding what that takes. */
MUST_CHECK struct sonde_error *firefox_tables_add(struct firefox_tables *tables, uint32_t node,
						  uint32_t *stack);
void firefox_tables_free(struct firefox_tables *tables);

/* Counts from the start of the binary's image. -1 for code that is in no file. */
int64_t firefox_address(struct binary *binary, uint64_t address);
