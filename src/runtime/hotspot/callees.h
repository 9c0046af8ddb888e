/* Which method a call in the bytecode leads to, where the JVM's tables leave no choice. */
#pragma once

#include "runtime/hotspot/bytecode.h"
#include "runtime/hotspot/methods.h"

/*
 * False if that cannot be told. Yields 0 for a call that has never been made.
 */
bool callee_find(struct jvm *jvm, const struct java_method *caller, const struct bytecode *call,
		 uint64_t *callee);
