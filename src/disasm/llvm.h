/* LLVM's disassemblers, from whichever release of its library is installed. */
#pragma once

#include "base/error.h"
#include "disasm/instruction_set.h"

struct llvm_decoder;

/* Loads the library, for a caller with a thread to spare. A failure shows on first use. */
void llvm_preload(void);

/* Loads the library if need be. Any thread may call it. */
MUST_CHECK struct sonde_error *llvm_decoder_new(const struct instruction_set *set,
						const char *triple, struct llvm_decoder **decoder);
void llvm_decoder_free(struct llvm_decoder *decoder);

/* Changes from the target's usual syntax to its other one. */
void llvm_use_other_syntax(struct llvm_decoder *decoder);

/* Returns the size of the instruction that it wrote to @text, or 0 if the bytes are none. */
size_t llvm_decode(struct llvm_decoder *decoder, const uint8_t *code, size_t size_bytes,
		   uint64_t address, char text[DECODING_TEXT_BYTES]);
