/* From an address in the code cache to the frame that its code runs in, and the methods there. */
#pragma once

#include "runtime/hotspot/methods.h"

enum site_kind {
	/* No code is known to have been there, or nothing returns there. */
	SITE_UNKNOWN,
	SITE_COMPILED,
	/* What a compiled frame returns to once its code is no longer valid. */
	SITE_DEOPTIMISED,
	SITE_STUB,
	/* A stub that only passes a call on. */
	SITE_FRAMELESS,
	/* The same, but it may move the arguments, between compiled and interpreted code. */
	SITE_ADAPTER,
	/* A stub through which native code calls Java. */
	SITE_UPCALL,
	/* What the frames of a virtual thread return to, where further ones are on the heap. */
	SITE_RETURN_BARRIER,
};

struct code_site {
	enum site_kind kind;
	/* The frame holds the return address and the caller's frame pointer. */
	bool is_complete;
	/* From the stack pointer to the caller's. For a stub, 0 where that is not known. */
	uint32_t height_bytes;
	/* With SITE_DEOPTIMISED: from the stack pointer to the true return address. */
	uint32_t original_pc_slot;
	/* In the numbers of struct code_blobs, innermost first. */
	uint32_t first_frame, frame_count;
};

struct code_blob;

/* Set the first two and leave the rest zeroed. */
struct code_blobs {
	struct jvm *jvm;
	struct java_methods *methods;
	u32_vec numbers;

	/* In the order of their addresses. */
	VEC(struct code_blob *) known;
	size_t loaded_bytes;
	struct code_heap heaps[HOTSPOT_MAX_HEAPS];
	size_t heap_count;
	uint64_t heaps_read_ns;
};

/* Leaves it empty and ready. */
void code_blobs_free(struct code_blobs *blobs);

/* @pc is a return address or, unless @is_return, where a thread was interrupted. */
struct code_site code_blobs_find_site(struct code_blobs *blobs, uint64_t pc, bool is_return);
