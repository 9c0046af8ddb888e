/* Where a function's calls start and end, from its machine code. */
#pragma once

#include "arch/arch.h"
#include "binary/binary.h"
#include "collect/call_sites.h"

struct function_code {
	struct binary *binary;
	const struct arch *arch;
	const struct symbol *symbol;
	/* What the compiler has moved out of it, or out of a namesake. */
	const symbol_vec *cold_parts;
	uint32_t function;
};

MUST_CHECK struct sonde_error *function_find_sites(const struct function_code *code,
						   call_site_vec *sites);

MUST_CHECK struct sonde_error *function_add_site(const struct function_code *code, uint64_t address,
						 enum site_role role, uint8_t traits,
						 call_site_vec *sites);
