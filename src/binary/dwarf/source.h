/*
 * Source lines and chains of inlined calls, from DWARF. Missing or damaged debug info is never an
 * error: it costs its own detail, and a warning. A source belongs to one thread at a time; those of
 * different binaries are independent.
 */
#pragma once

#include "binary/dwarf/debug_file.h"

enum source_detail {
	/* Functions only, which spares the line tables. No warning if there is no debug info. */
	SOURCE_FUNCTIONS,
	SOURCE_LINES,
};

struct source_frame {
	/* The linkage name, not demangled, or else the plain name. Null if unknown. */
	const char *function;
	/*
	 * Where this frame is: at the address for the innermost, at the inlined call for the rest.
	 */
	const char *file; /* null if unknown */
	uint32_t line;    /* 0 if unknown */
};

/*
 * Innermost first. The last frame is the function that was not inlined, whose better name is the
 * symbol's (it has suffixes such as .cold). No frames means that nothing is known.
 */
struct source_chain {
	const struct source_frame *frames;
	uint32_t count;
};

struct source;

/*
 * For the ELF file @binary_fd, which was recorded at @path. @search and its notes must outlive the
 * source; the descriptor need not. Sections are inflated on up to @jobs threads.
 */
MUST_CHECK struct sonde_error *source_open(const struct file_search *search, int binary_fd,
					   const char *path, enum source_detail detail,
					   unsigned int jobs, struct source **source);

/*
 * Fills one of @chains for each of @addresses, which are the ELF file's own virtual addresses in
 * ascending order. For a caller's frame, pass the return address less one. A batch reads each unit
 * that it touches once, so few large batches are cheapest. Frames and their strings last until
 * source_close().
 */
MUST_CHECK struct sonde_error *source_resolve(struct source *source, const uint64_t *addresses,
					      size_t count, struct source_chain *chains);

void source_close(struct source *source);
DEFINE_CLEANUP(struct source, source_close)
