/*
 * A function's instructions and source lines, with the samples that fell on each. An annotator
 * indexes a profile once, and then annotates any of its functions, any number of times, without the
 * recording being read again. It belongs to one thread at a time.
 *
 * Every `weights` here is an array with one element for each of the profile's events.
 */
#pragma once

#include "binary/dwarf/source.h"
#include "binary/elf/symbol.h"
#include "disasm/instruction.h"
#include "views/annotate/source_text.h"
#include "views/profile/profile.h"

#define ANNOTATE_NONE UINT32_MAX

/*
 * One symbol of one binary, with all that was inlined into it, or else the stretch of nameless code
 * between two functions. Lasts as long as its annotator.
 */
struct annotate_function {
	const char *name;
	const char *dso;
	/* With no symbol, it stands for all of @dso's code that was not found. */
	struct binary *binary;
	const struct symbol *symbol;
	const struct profile_weight *weights;
	/* It stands for frames that are not code. */
	bool is_marker;
	/*
	 * Null, or a line of this function of Python, Java or JavaScript. It has no binary, each
	 * line stands as an instruction whose address is its number, and @symbol spans those.
	 */
	const struct managed_frame *managed;
};

/* Equal for the lines of one such function. */
static inline uint64_t annotate_managed_key(const struct managed_frame *frame)
{
	return hash_combine(
		hash_combine(hash_u64((uintptr_t)frame->function), (uintptr_t)frame->module),
		(uintptr_t)frame->file);
}

typedef VEC(const struct annotate_function *) annotate_function_vec;

/* The function itself, or one that was inlined into it: a row of a report with inlining on. */
struct annotated_part {
	const char *name;
	bool inlined;
	struct profile_weight *weights;
};

struct annotated_line {
	const char *file;
	uint32_t number;
	uint32_t part;
	/* Null if the file cannot be read. */
	const char *text;
	struct profile_weight *weights;
	/* With all that the line calls. Null in native code, and where no stack has the line. */
	const struct profile_weight *children;
};

/* What the branch stacks of all events say of one instruction. */
struct annotated_flow {
	/* How often it was seen to transfer control, and how often that came unforeseen. */
	uint64_t taken;
	uint64_t mispredicted;
	/* Of the straight runs that reached it, those that it ended: the taken rate. */
	uint64_t runs;
	uint64_t runs_ended;
};

struct annotated_instruction {
	struct instruction code;
	/* "memcpy@plt", "table+0x10", a quoted string. Null if unknown, or for a local target. */
	const char *target_name;
	const char *reference_name;
	/* The instruction that holds a local jump's target, or ANNOTATE_NONE. */
	uint32_t target_index;
	/* Counted from 1 in order of address. 0 if no local jump leads here. */
	uint32_t label;
	bool is_tail_call;

	/* Indexes. @line is the innermost one, or ANNOTATE_NONE. */
	uint32_t part;
	uint32_t line;
	struct source_chain chain;
	struct profile_weight *weights;
	struct annotated_flow flow;
};

/* Instructions and parts each add up to the function's weights. Valid while the annotator is. */
struct annotation {
	const struct annotate_function *function;
	const struct arch *arch;
	/* In order of address, with no gaps. */
	VEC(struct annotated_instruction) instructions;
	/* Only with keeps_encodings, and only of native code: the instructions' bytes. */
	const uint8_t *encodings;
	/* In order of first appearance. Part 0 is the function itself. */
	VEC(struct annotated_line) lines;
	VEC(struct annotated_part) parts;
	/* With no checksum, as each file has its own. */
	struct source_origin origin;
	/* The files whose text disagrees with the debug info. */
	string_vec misfits;
	/* The events have branch stacks. */
	bool has_flow;
	struct arena arena;
};

/* The origin of @frame's file. It may outlive the debug info. */
struct source_origin annotation_origin_at(const struct annotation *annotation,
					  const struct source_frame *frame);

/* What these point to must outlive the annotator. All may be left zero. */
struct annotate_options {
	unsigned int jobs;
	/* Read neither debug info nor source files. */
	bool no_source;
	/* Leave it to the caller to warn of source files that are missing or have changed. */
	bool quiet_about_files;
	struct source_paths paths;
	struct notes *notes;
	/* For x86, in place of AT&T's. */
	bool intel_syntax;
	bool keeps_encodings;
	/* For what is passed on: code from the kernel's memory tells where that is loaded. */
	bool no_kernel_memory;
};

/* Adds to @needs what annotating takes. Stacks and inlined frames may be on or off. */
static inline void annotate_require(struct sample_options *needs)
{
	needs->detail = MAX(needs->detail, DETAIL_LEAF_ADDRESSES);
	needs->keep_branches = needs->keep_managed_callers = true;
}

struct annotator;

/* @profile must outlive the annotator. A zeroed one serves for binaries with no recording. */
MUST_CHECK struct sonde_error *annotator_new(const struct profile *profile,
					     const struct annotate_options *options,
					     struct annotator **annotator);
void annotator_free(struct annotator *annotator);
DEFINE_CLEANUP(struct annotator, annotator_free)

/* Appends the functions that have samples of @event, hottest first. */
MUST_CHECK struct sonde_error *annotator_list_hottest(struct annotator *annotator, uint32_t event,
						      annotate_function_vec *functions);

/*
 * Appends, hottest first, the functions that hold samples of the profile's function number
 * @function: its namesakes in one library, and those that it was inlined into.
 */
MUST_CHECK struct sonde_error *annotator_list_holders(struct annotator *annotator,
						      uint32_t function, uint32_t event,
						      annotate_function_vec *functions);

/*
 * Appends, hottest first, the functions that @name stands for: a name as binary_list_functions()
 * takes it, or an address such as "0x1140". For a function whose samples are all in inlined copies,
 * they are the functions that hold those.
 */
MUST_CHECK struct sonde_error *annotator_find(struct annotator *annotator, const char *name,
					      uint32_t event, annotate_function_vec *functions);

/* Appends the function that @symbol stands for, whether or not it has samples. */
MUST_CHECK struct sonde_error *annotator_list_symbol(struct annotator *annotator,
						     struct binary *binary,
						     const struct symbol *symbol,
						     annotate_function_vec *functions);

/* Has annotator_find() look in a binary that the profile lacks. */
MUST_CHECK struct sonde_error *annotator_add_binary(struct annotator *annotator,
						    struct binary *binary);

/* Appends every function of @binary in order of address, with those that have no name. */
MUST_CHECK struct sonde_error *annotator_list_all(struct annotator *annotator,
						  struct binary *binary,
						  annotate_function_vec *functions);

/*
 * Yields the code of @function, or an error that names why it cannot be had, such as a missing or
 * rebuilt binary. @annotation starts zeroed, and is the caller's to free either way.
 */
MUST_CHECK struct sonde_error *annotator_annotate(struct annotator *annotator,
						  const struct annotate_function *function,
						  struct annotation *annotation);

void annotation_free(struct annotation *annotation);
