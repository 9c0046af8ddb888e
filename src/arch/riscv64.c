#include <elf.h>

#include "arch/arch.h"

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.machine_prefixes = (const char *const[]){ "riscv64", NULL },
	.elf_machine = EM_RISCV,
	.word_bytes = 8,
};
