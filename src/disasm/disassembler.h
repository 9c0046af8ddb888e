/*
 * Decodes the machine code of any architecture, on any host. A disassembler belongs to one thread
 * at a time.
 *
 *	TRY(disassembler_new(arch, &disassembler));
 *	disassembler_begin(disassembler, address, NULL);
 *	while (cursor_left(&code))
 *		address += disassembler_next(disassembler, &code, address, mode).size_bytes;
 */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "disasm/instruction.h"

struct disassembler;

/* Fails if LLVM's library is not installed. */
MUST_CHECK struct sonde_error *disassembler_new(const struct arch *arch,
						struct disassembler **disassembler);
void disassembler_free(struct disassembler *disassembler);
DEFINE_CLEANUP(struct disassembler, disassembler_free)

/* From now on, x86 code is worded in Intel's syntax. Other architectures have only one. */
MUST_CHECK struct sonde_error *disassembler_use_intel_syntax(struct disassembler *disassembler);

/*
 * An address may be built up by several instructions, so each is read in the light of those before.
 * This forgets them, for the function at @address. Without @memory, some references are not found.
 */
void disassembler_begin(struct disassembler *disassembler, uint64_t address,
			const struct code_memory *memory);

/*
 * Steps over the next instruction of @code, which is not empty. Bytes that do not decode yield an
 * invalid one. The text lasts until the next call.
 */
struct instruction disassembler_next(struct disassembler *disassembler, struct cursor *code,
				     uint64_t address, enum arch_mode_hint mode);

/* The same for constants: steps over at most one aligned word. */
struct instruction disassembler_next_data(struct disassembler *disassembler, struct cursor *code,
					  uint64_t address);

/* The mode that @code is most likely in, for a function that has no symbol to tell. */
enum arch_mode_hint disassembler_guess_mode(const struct disassembler *disassembler,
					    struct cursor code);
