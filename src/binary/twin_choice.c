/* Which of the twins in folded code was meant, as told by the call that led there. */
#include "arch/arch.h"
#include "base/text.h"
#include "binary/twins.h"

enum {
	/* What arch_unwind.decode_call reads. */
	CALL_BYTES = 8
};

/* The PLT stub that is called just before @return_address, or null. */
static const struct symbol *find_stub(struct binary *caller, uint64_t return_address)
{
	const struct elf_file *file = binary_code_file(caller);
	const struct arch *arch =
		file ? arch_from_elf(file->machine, file->is_64_bit, false) : NULL;
	const struct symbol *function = binary_find_symbol(caller, return_address - 1, 0);
	struct arch_call call;

	if (!arch || !arch->unwind || !function)
		return NULL;

	struct cursor code = elf_file_at_address(file, return_address - CALL_BYTES);
	const uint8_t *before = cursor_bytes(&code, CALL_BYTES);

	if (!before ||
	    !arch->unwind->decode_call(before, !!(function->flags & SYMBOL_THUMB), &call) ||
	    !call.is_direct)
		return NULL;

	const struct symbol *callee =
		binary_find_symbol(caller, return_address + call.displacement, 0);

	return callee && callee->flags & SYMBOL_PLT ? callee : NULL;
}

/* GCC's debug info has only the plain name of a C++ function that is private to its file. */
static bool is_called(const struct twin *twin, const char *callee)
{
	size_t length = strcspn(callee, "@"), shown_length = strlen(twin->shown);

	if (equal_slice(twins_source_name(&twin->symbol), (struct slice){ callee, length }))
		return true;
	if (length > shown_length || !text_ends_with(twin->shown, callee))
		return false;
	return length == shown_length || twin->shown[shown_length - length - 1] == ':';
}

const struct symbol *binary_choose_twin(const struct symbol *folded, struct binary *caller,
					uint64_t return_address)
{
	const struct folded_code *code = container_of(folded, struct folded_code, symbol);
	const struct twin *chosen = NULL;
	const struct symbol *stub = find_stub(caller, return_address);
	const char *callee = stub ? stub->name : NULL;

	if (!stub)
		notes_demote(binary_get_options(caller)->notes,
			     twins_find_callee(caller, return_address, &callee));
	for (const struct twin *twin = code->twins; callee && twin < code->twins + code->twin_count;
	     twin++) {
		if (!is_called(twin, callee))
			continue;
		if (chosen && !equal_string(chosen->shown, twin->shown))
			return folded;
		chosen = chosen ?: twin;
	}
	return chosen ? &chosen->symbol : folded;
}
