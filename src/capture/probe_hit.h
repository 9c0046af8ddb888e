/* What is known of a thread that has come to a probe. */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

struct probe_hit {
	uint64_t time_ns;
	int32_t pid, tid;
	/* What probes_add() was given. */
	uint32_t tag;
	/* Where calls push their return address: the word that the stack pointer points at. */
	uint64_t top;
	/* By DWARF number. Only those that tell about a call are filled in. */
	uint64_t registers[ARCH_MAX_REGISTERS];
};

typedef VEC(struct probe_hit) probe_hit_vec;
