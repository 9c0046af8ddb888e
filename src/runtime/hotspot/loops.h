/*
 * Places a compiled loop that has no debug point. C2 leaves none in a counted loop that is short,
 * or in any counted loop under the serial and parallel collectors, and a method that is inlined
 * with such a loop is not mentioned at all. But between two debug points, the compiled loops come
 * in the order of those in the bytecode, so where there are equally many they can be paired.
 */
#pragma once

#include "runtime/hotspot/flow.h"
#include "runtime/hotspot/methods.h"

/* Yields the scopes of the branch that closes the same loop in the bytecode. */
bool loops_match(struct java_methods *methods, const struct nmethod *nmethod, struct flow *flow,
		 struct block_range loop, struct scope_chain *chain);
