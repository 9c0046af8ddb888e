#include "runtime/runtime.h"

struct address_range runtime_image_find(const struct runtime_image *image, const char *name)
{
	const ElfW(Sym) *symbol = image_symbols_find(image->symbols, name);
	uint64_t start = symbol ? symbol->st_value + image->bias : 0;

	return (struct address_range){ start, symbol ? start + symbol->st_size : 0 };
}

struct address_range runtime_image_code(const struct runtime_image *image)
{
	struct address_range code = { 0 };

	vec_for_each (segment, &image->symbols->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		code.start = code.start ?: segment->p_vaddr + image->bias;
		code.end = segment->p_vaddr + segment->p_memsz + image->bias;
	}
	return code;
}
