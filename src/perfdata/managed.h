/*
 * The frames of Python, Java and JavaScript. They are read on the machine that runs the program,
 * and go to the recorder in two records that no file holds: one defines a frame, and the other says
 * where on a sample's stack such frames belong. The recorder puts tokens for them into the sample's
 * call chain, among the native addresses.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

struct builder;

enum {
	RECORD_MANAGED_FRAME = 200,
	RECORD_MANAGED_STACK = 201,
};

static inline bool record_is_managed(const struct record *record)
{
	return record->type == RECORD_MANAGED_FRAME || record->type == RECORD_MANAGED_STACK;
}

enum {
	MANAGED_MAX_FRAMES = 1 << 20,
	MANAGED_MAX_TEXT_BYTES = 1024,
};

/* The numbers of the markers that are defined first. */
enum {
	/* Stands for all frames that are past the limit. */
	MANAGED_FRAME_OVERFLOW,
	/* Stands for native frames that could not be unwound, between others that are known. */
	MANAGED_FRAME_GAP,
};

/* No architecture has code at these. Each is followed by room for a number. */
#define TOKEN_FRAME UINT64_C(0x5000000000000000)
/* That many entries before this one are a runtime's machinery. */
#define TOKEN_MACHINERY UINT64_C(0x5000000100000000)

static inline bool is_token(uint64_t word)
{
	return word >> 33 == TOKEN_FRAME >> 33;
}

/* The process that has named a source file. */
struct managed_author {
	/* On the wall clock. A file that is newer may not be what it runs. */
	uint64_t started_ns;
	/* The name may be any, so the file gets this user's reach alone. */
	uint32_t user;
};

/* A line of a function, or a marker for frames that could not be read. */
struct managed_frame {
	const char *function;
	/* What tells it from a function of the same name, as a library does in native code. */
	const char *module;
	/* Empty and 0 where unknown. */
	const char *file;
	uint32_t line;
	bool is_marker;
	/* A JVM's compiler left no line for the instruction, so this is a neighbour's. */
	bool is_line_estimated;
	/* Only in a file, and that of the first sample with this frame. */
	struct managed_author author;
};

/*
 * Some managed frames, and the native frame that they belong to.
 *
 * Generated code: @pc and @sp are that frame's. A step whose frame the unwinder never comes to is
 * harmless, so a reader may also describe what may only be left over from an earlier call.
 *
 * An interpreter that is native code: @pc is 0, and @sp is an address within the frame of its loop.
 * If that is 0 too, the step belongs to the next frame of the loop.
 */
struct managed_step {
	uint64_t pc, sp;
	/* If not 0, this tells the frame in place of @sp, wherever the unwinder knows it. */
	uint64_t fp;
	/*
	 * The way out of the frame. 0 is not known. If the caller lies past the end of the copy,
	 * @caller_sp alone says so.
	 */
	uint64_t caller_pc, caller_sp, caller_fp;
	/* In the stack's frames, innermost first. A stub has none. */
	uint32_t first_frame, frame_count;
};

struct address_range {
	uint64_t start, end;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

enum managed_flags {
	/* Machinery is left only by a step that has a caller, as it may keep no frame pointer. */
	MANAGED_NEEDS_STEPS = 1 << 0,
	/* It only marks the frames as unknown, and gives way to a read of the same sample. */
	MANAGED_IS_STAND_IN = 1 << 1,
};

struct managed_head {
	/* The sample's. */
	uint64_t time_ns;
	int32_t tid;
	uint32_t flags;
	/* The runtime's own code, and within that any interpreter loop that is native code. */
	struct address_range machinery, loop;
	/* Generated code that is left only by a step, as its frame pointer may be any caller's. */
	struct address_range generated;
	/* As in struct managed_author. */
	uint64_t started_ns, user;
};

/* A zeroed one is empty and ready. */
struct managed_stack {
	struct managed_head head;
	/* From the leaf outwards. */
	VEC(struct managed_step) steps;
	/* By their numbers, which count the definitions from 0. */
	u32_vec frames;
};

void managed_stack_free(struct managed_stack *stack);

void build_managed_frame(struct buffer *out, const struct managed_frame *frame);
/* Leaves out the outer steps that do not fit in a record. */
void build_managed_stack(struct buffer *out, const struct managed_stack *stack);

/* What a file holds for the frame with @number: a kernel symbol, with more behind its name. */
void build_token_definition(const struct builder *builder, uint32_t number,
			    const struct managed_frame *frame);

/* From the function's name on, in either kind of definition. The strings point into @fields. */
struct managed_frame managed_frame_decode(struct cursor *fields);

/* Its steps then name only frames that it has. */
MUST_CHECK struct sonde_error *managed_stack_decode(const struct record *record,
						    struct managed_stack *stack);
