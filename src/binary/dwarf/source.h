/*
 * Source lines and chains of inlined calls, from DWARF. Missing or damaged debug info is never an
 * error: it costs its own detail, and a warning. A source belongs to one thread at a time; those of
 * different binaries are independent.
 */
#pragma once

#include "binary/dwarf/debug_file.h"

enum source_detail {
	/* Functions only, which spares running the line tables. No warning if there is no debug
	 * info. */
	SOURCE_FUNCTIONS,
	/* With lines, but no warning either. */
	SOURCE_LINES_IF_ANY,
	SOURCE_LINES,
};

enum {
	SOURCE_MD5_BYTES = 16
};

struct source_frame {
	/* The linkage name, not demangled, or else the plain name. Null if unknown. */
	const char *function;
	/*
	 * Where this frame is: at the address for the innermost, at the inlined call for the rest.
	 */
	const char *file; /* null if unknown */
	uint32_t line;    /* 0 if unknown */
	/* Of the file as it was compiled. Null if unknown, as it is with GCC. */
	const uint8_t *md5;
	/* Where the function is declared. 0 if unknown, and with SOURCE_FUNCTIONS. */
	uint32_t start_line;
	/* Where the function is defined, if it is private to its unit. Otherwise null. */
	const char *private_file;
};

/*
 * Innermost first. The last frame is the function that was not inlined, whose better name is the
 * symbol's (it has suffixes such as .cold). No frames means that nothing is known.
 */
struct source_chain {
	const struct source_frame *frames;
	uint32_t count;
};

/* Where a C or C++ function's definition has its name. */
struct source_definition {
	/* As written, with any template arguments. */
	const char *name;
	/* Equal to a frame's file only if the pointers are. */
	const char *file;
	uint32_t line;
};

typedef VEC(struct source_definition) source_definition_vec;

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

/* Yields the function that the call before @return_address names, as in a frame, or null. */
MUST_CHECK struct sonde_error *source_find_callee(struct source *source, uint64_t return_address,
						  const char **callee);

/* Whether the unit that holds @address has inlined @function, which is named as in a frame. */
MUST_CHECK struct sonde_error *source_has_inlined(struct source *source, uint64_t address,
						  const char *function, bool *is_inlined);

/* Adds the names of the functions that are not mangled and have a body, as an alias has not. */
MUST_CHECK struct sonde_error *source_list_definitions(struct source *source,
						       struct intern_table *names);

/* Yields those of the unit that covers @address, or null. They last until source_close(). */
MUST_CHECK struct sonde_error *source_locate_definitions(struct source *source, uint64_t address,
							 const source_definition_vec **definitions);

void source_close(struct source *source);
DEFINE_CLEANUP(struct source, source_close)
