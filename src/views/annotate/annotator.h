/* What the parts of annotating share. Nothing else includes it. */
#pragma once

#include "binary/elf/relocation.h"
#include "disasm/disassembler.h"
#include "views/annotate/annotate.h"

/* What is kept about a binary from one function to the next. Each part is made on first use. */
struct annotator_binary {
	struct binary *binary;
	struct disassembler *disassembler;
	bool has_slots;
	relocated_slot_vec slots;
	bool has_opened_source;
	struct source *source;
	/* Those met so far of the code with neither symbol nor unwind range, and by their starts.
	 */
	symbol_vec stretches;
	struct index_map stretch_index;
};

struct indexed_function {
	struct annotate_function function;
	struct profile_weight *weights;
	struct annotator_binary *home;
	/* What the symbol of a managed function points at. */
	struct symbol lines;
	bool has_estimated_lines;
	/* Indexes of the profile's entries that end in it, and of its branches that start in it. */
	u32_vec entries;
	u32_vec branches;
};

/* A line of a managed function, with all that it calls. */
struct calling_line {
	struct profile_weight *weights;
	/* Plus one: the last of the profile's entries that was counted, as recursion counts once.
	 */
	uint32_t entry;
};

struct annotator {
	const struct profile *profile;
	struct annotate_options options;
	VEC(struct indexed_function *) functions;
	VEC(struct annotator_binary *) binaries;
	/* By the address of the symbol, or else of the library's name; by that of the binary. */
	struct index_map function_index;
	struct index_map binary_index;
	VEC(struct calling_line) calling_lines;
	struct index_map calling_line_index;
	struct source_texts texts;
	struct intern_table names;
	struct buffer scratch;
	struct arena arena;
};

static inline const struct profile_frame *entry_frame(const struct profile *profile, uint32_t entry)
{
	return profile_frame_at(profile, profile->entries.items[entry].node);
}

static inline int symbol_compare_starts(const void *left, const void *right)
{
	const struct symbol *const *a = left, *const *b = right;

	return COMPARE((*a)->start, (*b)->start);
}

/* annotation.c */
/* Yields a lasting copy of what is in annotator->scratch, and empties that. */
MUST_CHECK struct sonde_error *annotator_keep_name(struct annotator *annotator, const char **name);
MUST_CHECK struct sonde_error *annotator_new_weights(const struct annotator *annotator,
						     struct arena *arena,
						     struct profile_weight **weights);
/* The index of the instruction that holds @address, or ANNOTATE_NONE. */
uint32_t annotation_find(const struct annotation *annotation, uint64_t address);

/*
 * annotate.c: any function calls, jumps or returns, and the filling between two functions does not.
 */
MUST_CHECK struct sonde_error *annotate_is_padding(struct annotator *annotator,
						   struct annotator_binary *home,
						   const struct symbol *stretch, bool *is_padding);

/* annotate_nameless.c: appends the stripped functions, and the stretches that are no padding. */
MUST_CHECK struct sonde_error *annotate_list_nameless(struct annotator *annotator,
						      struct annotator_binary *home,
						      symbol_vec *functions);
/* Yields null if no stretch holds @address. */
MUST_CHECK struct sonde_error *annotate_find_stretch(struct annotator *annotator,
						     struct annotator_binary *home,
						     uint64_t address,
						     const struct symbol **stretch);

/* annotate_names.c: local labels, tail calls, and names for all other addresses. */
MUST_CHECK struct sonde_error *annotate_names(struct annotator *annotator,
					      struct annotator_binary *home,
					      struct annotation *annotation);

/* annotate_managed.c: widens the function's symbol to hold @frame and some lines around it. */
void annotate_span_line(struct indexed_function *indexed, const struct managed_frame *frame);
/* Fills in annotator->calling_lines. */
MUST_CHECK struct sonde_error *annotate_count_calling_lines(struct annotator *annotator);
MUST_CHECK struct sonde_error *annotate_managed(struct annotator *annotator,
						const struct indexed_function *indexed,
						struct annotation *annotation);

/* annotate_source.c: parts and lines, with the weights that the instructions have. */
MUST_CHECK struct sonde_error *annotate_source(struct annotator *annotator,
					       struct annotator_binary *home,
					       struct annotation *annotation);
/* Appends the functions that have samples in an inlined copy of the function @name. */
MUST_CHECK struct sonde_error *annotate_find_inlined(struct annotator *annotator,
						     struct annotator_binary *home,
						     const char *name,
						     annotate_function_vec *functions);
