/*
 * What a binary's relocations will put where. That names the slots of the GOT and, in an object
 * file, the operands that are yet to be filled in.
 */
#pragma once

#include "binary/elf/elf_file.h"

struct elf_relocation {
	uint64_t slot, addend;
	uint32_t symbol, type;
};

/* Steps over one of the @entries of a SHT_REL or SHT_RELA @section. */
struct elf_relocation elf_relocation_read(const struct elf_file *file,
					  const struct elf_section *section,
					  struct cursor *entries);

struct relocated_slot {
	uint64_t address;
	/* The symbol whose address goes there. If there is none, it is the binary's own @value. */
	const char *name;
	uint64_t value;
};

/* In order of address. The names last as long as the file. */
typedef VEC(struct relocated_slot) relocated_slot_vec;

MUST_CHECK struct sonde_error *relocated_slots_read(struct elf_file *file,
						    relocated_slot_vec *slots);

/* The first slot among the @size_bytes at @address, or null. */
const struct relocated_slot *relocated_slots_find(const relocated_slot_vec *slots, uint64_t address,
						  size_t size_bytes);
