/* The symbols that simpleperf lists in a recording, for each file that its samples fell in. */
#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "binary/internal.h"
#include "perfdata/meta.h"

uint64_t simpleperf_names_address(const struct meta_file *file, uint64_t ip, uint64_t map_start,
				  uint64_t map_offset)
{
	if (file->jit_cache || file->kind == META_FILE_PERF_MAP)
		return ip;
	if (file->kind == META_FILE_DEX)
		return ip - map_start + map_offset;
	/* Before the offset was recorded, a mapping was taken to start with the code. */
	if (file->code_offset == META_NO_OFFSET)
		return ip - map_start + file->code_address;
	return ip - map_start + map_offset - file->code_offset + file->code_address;
}

/* ART once spelt a compiled method "void a.B.run(int)", which in a dex file is "a.B.run". */
static const char *name_method(struct arena *arena, const char *signature)
{
	const char *end = strchr(signature, '(');
	const char *space = end ? memrchr(signature, ' ', end - signature) : NULL;

	return space ? arena_strndup(arena, space + 1, end - space - 1) : signature;
}

static struct sonde_error *add_symbol(struct binary *binary, const struct meta_symbol *listed,
				      uint64_t shift)
{
	struct symbol symbol = { listed->address + shift, listed->name, listed->size_bytes,
				 binary->kind == BINARY_ART ? SYMBOL_SHOWN : 0 };

	if (binary->kind == BINARY_ART)
		symbol.name = name_method(&binary->listed_symbols.arena, symbol.name);
	if (!symbol.name)
		return error_no_memory();
	return *symbol.name ? vec_push(&binary->listed_symbols.symbols, symbol) : NULL;
}

/* A module's symbols that came from kallsyms are listed as the kernel's. */
static struct sonde_error *add_module(struct binary *module)
{
	const struct binary *kernel = binary_get_kernel(module);
	const struct meta_file *own = module->listed, *all = kernel ? kernel->listed : NULL;

	for (size_t i = 0; own && i < own->symbol_count; i++)
		TRY(add_symbol(
			module, &own->symbols[i],
			module->key.start - own->code_address +
				(own->code_offset == META_NO_OFFSET ? 0 : own->code_offset)));
	for (size_t i = 0; all && i < all->symbol_count; i++)
		if (all->symbols[i].address - module->key.start < module->key.size_bytes)
			TRY(add_symbol(module, &all->symbols[i], 0));
	return NULL;
}

static struct sonde_error *load_symbols(struct binary *binary)
{
	const struct meta_file *file = binary->listed;

	if (binary->kind == BINARY_MODULE)
		TRY(add_module(binary));
	else
		for (size_t i = 0; file && i < file->symbol_count; i++)
			TRY(add_symbol(binary, &file->symbols[i], 0));
	return symbol_table_seal(&binary->listed_symbols);
}

const struct symbol_table *simpleperf_names(struct binary *binary)
{
	binary_load_once(binary, &binary->listed_once, load_symbols);
	return &binary->listed_symbols;
}

struct sonde_error *simpleperf_names_read_kallsyms(const struct meta *meta,
						   struct kallsyms *kallsyms)
{
	static const char name[] = "the recording's kallsyms";
	CLEANUP(closep) int fd = memfd_create("kallsyms", MFD_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot read %s", name);
	TRY(fd_write_fully(fd, meta->kallsyms, meta->kallsyms_bytes, name));
	lseek(fd, 0, SEEK_SET);
	return kallsyms_read(kallsyms, fd, name);
}
