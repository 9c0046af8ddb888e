/* A copy of a compiled method, with the debug information that says where its code came from. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* What HotSpot calls a PcDesc. */
struct debug_point {
	/* In the code. For a call, that of the return address. */
	uint32_t offset;
	/* Where its innermost scope is described. Never 0. */
	uint32_t scope;
};

/* An instruction that faults on a null pointer, and where the JVM then goes on. */
struct null_check {
	uint32_t offset, handler;
};

struct nmethod {
	uint64_t method, code_address;
	/* Without the stubs at its end. */
	struct cursor code;
	/* Offsets in the code. The frame is whole from @frame_complete on. */
	uint32_t entry, osr_entry, frame_complete;
	uint32_t frame_bytes;
	/* Where it takes over from the interpreter. NO_BCI if it is entered by calls. */
	uint32_t osr_bci;
	/* A deoptimised frame returns to one of these, and keeps its own address in a slot. */
	uint64_t deopt_handlers[2];
	uint32_t original_pc_slot;
	/* Both are in order. */
	VEC(struct debug_point) points;
	VEC(struct null_check) null_checks;

	struct cursor scopes, metadata;
	/* What the cursors lead into. */
	VEC(uint8_t) bytes;
};

enum {
	MAX_SCOPES = 64
};

/* A method, and the calls that were inlined in it. The outermost comes first. */
struct scope_chain {
	size_t count;
	struct scope {
		uint64_t method;
		uint32_t bci;
	} items[MAX_SCOPES];
};

/* @nmethod starts zeroed, and is to be freed even if this fails. */
bool nmethod_load(struct jvm *jvm, uint64_t address, size_t size_bytes, struct nmethod *nmethod);
void nmethod_free(struct nmethod *nmethod);

/* The first point at or after @offset, or null. */
const struct debug_point *nmethod_next_point(const struct nmethod *nmethod, uint32_t offset);

bool nmethod_decode_scopes(const struct jvm *jvm, const struct nmethod *nmethod, uint32_t scope,
			   struct scope_chain *chain);
