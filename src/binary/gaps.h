/* The code between a binary's symbols and unwind ranges. */
#pragma once

#include "binary/binary.h"
#include "binary/elf/gap.h"

/*
 * For a binary with a code file, in which the address of @gap has no symbol: narrows @gap to the
 * addresses around that one which have none either.
 */
void binary_find_gap(struct binary *binary, struct gap *gap);
