#include "trace/indirect_function.h"

#include <errno.h>

#include "base/text.h"
#include "binary/elf/relocation.h"
#include "os/memory.h"

/* Any other slot is a variable, which the program may have changed. */
static bool is_in_got(const struct elf_file *file, uint64_t address)
{
	vec_for_each (section, &file->sections)
		if (text_starts_with(section->name, ".got") &&
		    address - section->address < section->size_bytes)
			return true;
	return false;
}

struct sonde_error *indirect_find_slot(struct binary *binary, uint64_t resolver, uint64_t *slot)
{
	struct elf_file *file = binary_code_file(binary);
	uint32_t type = file->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;

	*slot = 0;
	vec_for_each (section, &file->sections) {
		struct cursor entries;

		if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
			continue;
		TRY(elf_file_read_section(file, section, &entries));
		while (cursor_left(&entries)) {
			struct elf_relocation entry = elf_relocation_read(file, section, &entries);

			if (entry.type == type && entry.addend == resolver &&
			    is_in_got(file, entry.slot))
				*slot = entry.slot;
		}
	}
	return NULL;
}

struct sonde_error *indirect_read_choice(struct binary *binary, pid_t pid, uint64_t bias,
					 uint64_t slot, const struct symbol **chosen)
{
	struct cursor content = elf_file_at_address(binary_code_file(binary), slot);
	struct memory memory = { pid };
	uint64_t value = memory_u64(&memory, bias + slot);

	*chosen = NULL;
	if (memory.errnum == EPERM || memory.errnum == EACCES)
		return error_os(memory.errnum, "cannot read the memory of process %d", pid);
	/* Until the binary's data is mapped, other parts of the file may lie there. */
	if (memory.errnum || value == cursor_u64(&content))
		return NULL;

	const struct symbol *symbol = binary_find_symbol(binary, value - bias, 0);

	if (symbol && symbol->start == value - bias &&
	    !(symbol->flags & (SYMBOL_DATA | SYMBOL_PLT)))
		*chosen = symbol;
	return NULL;
}
