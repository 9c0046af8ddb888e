#include "arch/arch.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"

/* Names are matched by prefix, so "arm64" comes before "arm". */
static const struct arch *const architectures[] = {
	&arch_x86_64, &arch_i386, &arch_arm64, &arch_arm, &arch_riscv64, &arch_ppc64le, &arch_s390x,
};

const struct arch *arch_from_elf(uint16_t elf_machine, bool is_64_bit, bool big_endian)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		const struct arch *arch = architectures[i];

		if (arch->elf_machine == elf_machine && (arch->word_bytes == 8) == is_64_bit &&
		    arch->big_endian == big_endian)
			return arch;
	}
	return NULL;
}

const struct arch *arch_from_name(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(architectures); i++) {
		const struct arch *arch = architectures[i];

		if (strcmp(name, arch->name) == 0)
			return arch;
		for (const char *const *prefix = arch->machine_prefixes; *prefix; prefix++)
			if (text_starts_with(name, *prefix))
				return arch;
	}
	return NULL;
}

const struct arch *arch_host(void)
{
	struct utsname system;

	return uname(&system) == 0 ? arch_from_name(system.machine) : NULL;
}

uint64_t arch_sample_registers(const struct arch *arch)
{
	uint64_t mask = 0;

	if (arch && arch->unwind)
		for (size_t i = 0; i < arch->unwind->register_count; i++)
			mask |= UINT64_C(1) << arch->unwind->perf_registers[i];
	return mask;
}
