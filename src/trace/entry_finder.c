#include "trace/entry_finder.h"

#include "binary/binary.h"

#define LOADER_HOOK "_dl_debug_state"

/* The entries of one binary, as offsets in its file. */
struct entry_offsets {
	bool is_known;
	struct entries in_file;
};

static struct sonde_error *list_offsets(struct binary *binary, const char *name, u64_vec *offsets,
					bool *is_indirect)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	const struct elf_file *file = binary_code_file(binary);

	if (!file)
		return NULL;
	TRY(binary_list_functions(binary, name, &symbols));
	vec_for_each (symbol, &symbols) {
		struct cursor code = elf_file_at_address(file, (*symbol)->start);

		if ((*symbol)->standing == STANDING_RESOLVER)
			*is_indirect = true;
		else if (!code.failed && !strstr((*symbol)->name, ".cold"))
			TRY(vec_push(offsets, code.next - file->content.start));
	}
	return NULL;
}

static struct sonde_error *find_offsets(struct entry_finder *finder, struct binary *binary,
					const struct entries **in_file)
{
	TRY(vec_resize(&finder->binaries, MAX(finder->binaries.count, binary_index(binary) + 1)));

	struct entry_offsets *known = &finder->binaries.items[binary_index(binary)];

	*in_file = &known->in_file;
	if (known->is_known)
		return NULL;
	known->is_known = true;
	TRY(list_offsets(binary, finder->name, &known->in_file.functions, &finder->is_indirect));
	finder->was_found |= known->in_file.functions.count > 0;
	return list_offsets(binary, LOADER_HOOK, &known->in_file.loader_hooks, &(bool){ false });
}

static struct sonde_error *add_mapped(const struct mapping *mapping, const u64_vec *offsets,
				      u64_vec *addresses)
{
	vec_for_each (offset, offsets)
		if (*offset - mapping->file_offset < mapping->end - mapping->start)
			TRY(vec_push(addresses, mapping->start + *offset - mapping->file_offset));
	return NULL;
}

struct sonde_error *entry_finder_list(struct entry_finder *finder, int32_t pid, int32_t tid,
				      struct entries *entries)
{
	const struct entries *in_file;

	TRY(live_code_refresh(finder->code, pid, tid));

	const struct space *space = live_code_task(finder->code, pid, tid).user_space;

	for (struct mapping mapping = { 0 }; space_next(space, mapping.end, &mapping);) {
		if (!mapping.binary || binary_get_kind(mapping.binary) != BINARY_ELF)
			continue;
		TRY(find_offsets(finder, mapping.binary, &in_file));
		TRY(add_mapped(&mapping, &in_file->functions, &entries->functions));
		TRY(add_mapped(&mapping, &in_file->loader_hooks, &entries->loader_hooks));
	}
	return NULL;
}

struct sonde_error *entry_finder_explain_miss(const struct entry_finder *finder)
{
	if (finder->was_found)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"the trigger '%s' was never called\n"
			"if the compiler has inlined it, mark it noinline or name its caller",
			finder->name);
	if (finder->is_indirect)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"the trigger '%s' stands for one of several functions, depending on the CPU\n"
			"name that function or its caller",
			finder->name);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "neither the program nor its libraries have a function '%s'\n"
			 "check the spelling, and that it was not inlined or stripped",
			 finder->name);
}

void entries_free(struct entries *entries)
{
	vec_free(&entries->functions);
	vec_free(&entries->loader_hooks);
}

void entry_finder_free(struct entry_finder *finder)
{
	vec_for_each (known, &finder->binaries)
		entries_free(&known->in_file);
	vec_free(&finder->binaries);
}
