/* Pointer authentication signs a return address in the bits that no user address has. */
#pragma once

#include <stdint.h>

#define UNSIGNED_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
