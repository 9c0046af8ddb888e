/*
 * The values of code that is run symbolically, to learn the shape of its frame. Each is told in
 * terms of the registers and the memory at the start.
 */
#pragma once

#include "arch/arch.h"

enum {
	SYMBOLIC_MAX_LOADS = 2,
	SYMBOLIC_MAX_SLOTS = 24,
	/* The base of constants. */
	SYMBOLIC_ZERO = ARCH_MAX_REGISTERS
};

/* Start with @base and add the first offset. Then, for each load, read memory and add the next. */
struct symbolic_value {
	/* A register as it was at the start, or SYMBOLIC_ZERO. Each higher one is some unknown. */
	uint16_t base;
	uint16_t loads;
	uint32_t offsets[SYMBOLIC_MAX_LOADS + 1];
};

struct symbolic_slot {
	struct symbolic_value address, value;
};

/* A zeroed one has had no stores. */
struct symbolic_memory {
	/* The words that have been stored. Prologues come first, so later ones may go unnoted. */
	struct symbolic_slot slots[SYMBOLIC_MAX_SLOTS];
	size_t slot_count;
	uint16_t unknown_count;
};

static inline int32_t symbolic_offset(struct symbolic_value value)
{
	return (int32_t)value.offsets[value.loads];
}

static inline struct symbolic_value symbolic_plus(struct symbolic_value value, uint32_t amount)
{
	value.offsets[value.loads] += amount;
	return value;
}

/* Whether it is what register @number had at the start. */
static inline bool symbolic_is_initial(struct symbolic_value value, unsigned int number)
{
	return value.base == number && !value.loads && !symbolic_offset(value);
}

/* Whether they differ in their last offset at most. */
bool symbolic_are_related(struct symbolic_value a, struct symbolic_value b);
bool symbolic_are_equal(struct symbolic_value a, struct symbolic_value b);

/* The address that @value was loaded from. False unless it is just what was loaded. */
bool symbolic_source(struct symbolic_value value, struct symbolic_value *address);

/* One that is related to no other. */
struct symbolic_value symbolic_unknown(struct symbolic_memory *memory);

struct symbolic_value symbolic_load(struct symbolic_memory *memory, struct symbolic_value address);
void symbolic_store(struct symbolic_memory *memory, struct symbolic_value address,
		    struct symbolic_value value);
void symbolic_forget(struct symbolic_memory *memory, struct symbolic_value address);

/* Where the first value of register @number is, if that is counted from the first of @sp. */
const struct symbolic_slot *symbolic_find_saved(const struct symbolic_memory *memory,
						unsigned int number, unsigned int sp);
