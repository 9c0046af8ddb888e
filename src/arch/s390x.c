#include <elf.h>

#include "arch/arch.h"

const struct arch arch_s390x = {
	.name = "s390x",
	.machine_prefixes = (const char *const[]){ "s390x", NULL },
	.elf_machine = EM_S390,
	.word_bytes = 8,
	.big_endian = true,
	.cache_line_bytes = 256,
};
