#include <elf.h>

#include "arch/arch.h"

const struct arch arch_ppc64le = {
	.name = "ppc64le",
	.machine_prefixes = (const char *const[]){ "ppc64le", NULL },
	.elf_machine = EM_PPC64,
	.word_bytes = 8,
	.cache_line_bytes = 128,
};
