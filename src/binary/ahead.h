/*
 * The slow parts of binaries, loaded while samples are still being counted. None of this changes
 * an answer: it only moves work that is certain to come. Any thread may call these.
 */
#pragma once

#include "binary/binary.h"

/*
 * Starts what binary_open_source() is going to do, unless that has been started or @jobs leaves no
 * core for it. The caller must be sure to come back for it, since it may give warnings.
 */
void ahead_open_source(struct binary *binary, enum source_detail detail, unsigned int jobs);

/* Does the work that the first binary_name_symbol() of such a symbol would, unless another has. */
void ahead_prepare_name(struct binary *binary, const struct symbol *symbol);

/*
 * Whether another thread is reading the running kernel's list of symbols, so that a name in @binary
 * would have to wait. Such a name does not depend on its caller.
 */
bool ahead_awaits_kernel(const struct binary *binary);
