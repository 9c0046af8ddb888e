#include "arch/symbolic.h"

#include <string.h>

bool symbolic_are_related(struct symbolic_value a, struct symbolic_value b)
{
	return a.base == b.base && a.loads == b.loads &&
	       !memcmp(a.offsets, b.offsets, a.loads * sizeof(*a.offsets));
}

bool symbolic_are_equal(struct symbolic_value a, struct symbolic_value b)
{
	return symbolic_are_related(a, b) && symbolic_offset(a) == symbolic_offset(b);
}

bool symbolic_source(struct symbolic_value value, struct symbolic_value *address)
{
	if (!value.loads || symbolic_offset(value))
		return false;
	*address = value;
	address->loads--;
	return true;
}

struct symbolic_value symbolic_unknown(struct symbolic_memory *memory)
{
	return (struct symbolic_value){ SYMBOLIC_ZERO + 1 + memory->unknown_count++ % INT16_MAX };
}

static struct symbolic_slot *find_slot(struct symbolic_memory *memory,
				       struct symbolic_value address)
{
	for (size_t i = 0; i < memory->slot_count; i++)
		if (symbolic_are_equal(memory->slots[i].address, address))
			return &memory->slots[i];
	return NULL;
}

struct symbolic_value symbolic_load(struct symbolic_memory *memory, struct symbolic_value address)
{
	const struct symbolic_slot *slot = find_slot(memory, address);

	if (slot)
		return slot->value;
	if (address.loads == SYMBOLIC_MAX_LOADS)
		return symbolic_unknown(memory);
	address.offsets[++address.loads] = 0;
	return address;
}

void symbolic_store(struct symbolic_memory *memory, struct symbolic_value address,
		    struct symbolic_value value)
{
	struct symbolic_slot *slot = find_slot(memory, address);

	if (!slot && memory->slot_count < SYMBOLIC_MAX_SLOTS)
		slot = &memory->slots[memory->slot_count++];
	if (slot)
		*slot = (struct symbolic_slot){ address, value };
}

void symbolic_forget(struct symbolic_memory *memory, struct symbolic_value address)
{
	struct symbolic_slot *slot = find_slot(memory, address);

	if (slot)
		*slot = memory->slots[--memory->slot_count];
}

const struct symbolic_slot *symbolic_find_saved(const struct symbolic_memory *memory,
						unsigned int number, unsigned int sp)
{
	for (size_t i = 0; i < memory->slot_count; i++) {
		const struct symbolic_slot *slot = &memory->slots[i];

		if (slot->address.base == sp && !slot->address.loads &&
		    symbolic_is_initial(slot->value, number))
			return slot;
	}
	return NULL;
}
