/*
 * How to leave one frame, as every kind of table tells it: where the canonical frame address (CFA)
 * is, which is the caller's stack pointer, and where the caller's registers are.
 */
#pragma once

#include "arch/arch.h"
#include "binary/elf/frame_index.h"

enum location_kind {
	LOCATION_UNCHANGED,
	LOCATION_UNDEFINED,
	/* In memory at, or equal to, the CFA plus @offset. */
	LOCATION_AT_CFA,
	LOCATION_IS_CFA,
	/* Equal to register @source plus @offset. */
	LOCATION_IS_REGISTER,
	/* Equal to the word at @load_offset from register @source, plus @offset. */
	LOCATION_IS_LOADED,
	LOCATION_AT_EXPRESSION,
	LOCATION_IS_EXPRESSION
};

struct location {
	uint8_t kind;
	uint8_t source;
	uint16_t expression_bytes;
	int32_t offset;
	union {
		const uint8_t *expression;
		int32_t load_offset;
	};
};

struct row {
	struct location cfa;
	struct location registers[ARCH_MAX_REGISTERS];
	/* The register whose location is that of the return address. */
	uint8_t return_register;
	/* The "caller" was interrupted, so its address is exact. */
	bool is_signal_frame;
};

static inline struct location location_at_cfa(int32_t offset)
{
	return (struct location){ .kind = LOCATION_AT_CFA, .offset = offset };
}

static inline struct location location_is_register(uint8_t source, int32_t offset)
{
	return (struct location){ .kind = LOCATION_IS_REGISTER,
				  .source = source,
				  .offset = offset };
}

/* Runs DWARF call-frame instructions up to @address. False if they are damaged. */
bool row_from_dwarf(const struct elf_file *file, const struct frame_entry *entry, uint64_t address,
		    struct row *row);

/* Decodes ARM's instructions, which hold only at calls. False if they are damaged or refuse. */
bool row_from_exidx(const struct elf_file *file, const struct frame_entry *entry, struct row *row);
