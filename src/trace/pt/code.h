/* The code that a trace ran through: its bytes for libipt, and the places at its addresses. */
#pragma once

#include "os/kcore.h"
#include "replay/recording.h"
#include "replay/site.h"
#include "trace/branch.h"

/* What the instruction at a place does, if it is the last of a block. */
enum pt_exit {
	EXIT_NONE,
	EXIT_ALWAYS,
	EXIT_IF_TAKEN,
};

/* One address in one version of an address space. */
struct pt_place {
	/* Its function is null until the thread that sends branches has filled it in. */
	struct branch_place place;
	struct site site;
	enum pt_exit exit;
	enum branch_kind kind;
	/* Of a call or a conditional branch. */
	uint8_t size_bytes;
};

/* What all decoding threads share. */
struct pt_code_library {
	const struct replay *replay;
	struct pt_image_section_cache *sections;
	struct kcore kernel;
};

/* Close @library even after a failure. */
MUST_CHECK struct sonde_error *pt_code_library_open(struct pt_code_library *library,
						    const struct recording *recording);
void pt_code_library_close(struct pt_code_library *library);

/* One decoding thread's view. Its places last as long as it does. */
struct pt_code;

MUST_CHECK struct sonde_error *pt_code_new(const struct pt_code_library *library,
					   struct pt_code **code);
void pt_code_free(struct pt_code *code);

/*
 * Looks at a thread's code as it was at @time_ns. The trace's times are estimates that lag, so what
 * was not mapped then is looked for at @latest_ns.
 */
void pt_code_select(struct pt_code *code, int32_t pid, int32_t tid, uint64_t time_ns,
		    uint64_t latest_ns);

/* Brings the decoder's image up to date. Call it before each block. */
struct pt_block_decoder;
MUST_CHECK struct sonde_error *pt_code_prepare(struct pt_code *code,
					       struct pt_block_decoder *decoder);

MUST_CHECK struct sonde_error *pt_code_place(struct pt_code *code, uint64_t address,
					     struct pt_place **place);

static inline bool pt_address_is_kernel(uint64_t address)
{
	return address >> 63;
}
