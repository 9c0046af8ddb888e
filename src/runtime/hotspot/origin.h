/*
 * Which method and line an instruction came from. The compilers record that only for calls and
 * safepoints. An instruction between those is given to the innermost method that it has on both
 * sides in the control flow, so it may be counted for a caller, but not for a sibling.
 */
#pragma once

#include "runtime/hotspot/flow.h"
#include "runtime/hotspot/methods.h"

struct origin_of_code {
	struct scope_chain chain;
	/* The innermost method has inlined calls here, of which no trace is left. */
	bool may_be_inlined;
};

void origin_of_block(struct java_methods *methods, const struct nmethod *nmethod, struct flow *flow,
		     uint32_t block, struct origin_of_code *origin);
