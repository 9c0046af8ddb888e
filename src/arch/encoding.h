/* Taking instructions apart, whatever the host's byte order. */
#pragma once

#include "base/macros.h"

static inline uint32_t encoding_le16(const uint8_t *code)
{
	return code[0] | (uint32_t)code[1] << 8;
}

static inline uint32_t encoding_le32(const uint8_t *code)
{
	return encoding_le16(code) | encoding_le16(code + 2) << 16;
}

/* The low @bits of @field, as a two's complement number. */
static inline int64_t encoding_signed(uint64_t field, unsigned int bits)
{
	return (int64_t)(field << (64 - bits)) >> (64 - bits);
}
