/*
 * ELF files: symbols, PLT stubs and USDT markers; and of each function its exits, and its
 * call-frame information by unwinding from it.
 */
#include <linux/perf_event.h>

#include "binary/binary.h"
#include "cli/scope_flags.h"
#include "event/parse.h"
#include "fuzz.h"
#include "trace/function_exits.h"
#include "unwind/unwind.h"

enum {
	STACK_START = 0x7f000000,
	STACK_WORDS = 64,
	MAX_FUNCTIONS = 32,
};

/* The whole file is mapped at 0, so that an address is an offset in it. */
static bool find_mapping(void *binary, uint64_t address, struct unwind_mapping *mapping)
{
	*mapping = (struct unwind_mapping){ .end = STACK_START, .binary = binary };
	return address < STACK_START;
}

static struct sonde_error *unwind_from(struct unwinder *unwinder, struct binary *binary,
				       const struct arch *arch, uint64_t pc)
{
	uint64_t mask = arch_sample_registers(arch), registers[64], stack[STACK_WORDS];
	struct unwind_sample sample = {
		.arch = arch,
		.register_abi =
			arch->word_bytes == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
		.register_mask = mask,
		.registers = registers,
		.stack = stack,
		.stack_bytes = sizeof(stack),
		.find_mapping = find_mapping,
		.context = binary,
	};
	struct unwind_chain chain;

	for (size_t i = 0; i < STACK_WORDS; i++) {
		registers[i] = i % 2 ? STACK_START + 8 * i : pc + 4;
		stack[i] = i % 3 ? pc + i : STACK_START + 8 * (i + 3);
	}
	registers[arch_register_index(arch, mask, arch->unwind->pc)] = pc;
	registers[arch_register_index(arch, mask, arch->unwind->sp)] = STACK_START;
	return unwinder_walk(unwinder, &sample, &chain);
}

/* From the notes to what tracefs would be told of their operands. */
static struct sonde_error *read_markers(const char *path)
{
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct machine machine = scope_flags_machine();

	buffer_printf(&name, "usdt:%s:*", path);
	return event_list_parse(&events, &machine, buffer_string(&name));
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(unwinder_freep) struct unwinder *unwinder = NULL;
	CLEANUP(vec_free) symbol_vec functions = { 0 };
	CLEANUP(vec_free) call_site_vec sites = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *path = fuzz_file(bytes, size_bytes);
	struct binary *binary;

	error_discard(read_markers(path));
	TRY(binary_set_new(&(struct binary_options){ .offline = true }, &set));
	TRY(binary_set_get(set, &(struct binary_key){ path }, &binary));
	TRY(binary_list_functions(binary, NULL, &functions));
	TRY(unwinder_new(NULL, &unwinder));

	const struct elf_file *file = binary_code_file(binary);
	const struct arch *arch =
		file ? arch_from_elf(file->machine, file->is_64_bit, false) : NULL;

	for (size_t i = 0; i < MIN(functions.count, (size_t)MAX_FUNCTIONS); i++) {
		const struct symbol *function = functions.items[i];
		uint64_t middle = function->start + function->size_bytes / 2, end;

		binary_name_symbol(binary, function, &name);
		binary_find_symbol(binary, middle, 0);
		binary_code_state(binary, middle, &end);
		if (arch && arch->unwind)
			TRY(unwind_from(unwinder, binary, arch, middle));
		if (arch && arch->calling)
			TRY(function_find_sites(&(struct function_code){ binary, arch, function,
									 &(symbol_vec){ 0 } },
						&sites));
	}
	return NULL;
}
