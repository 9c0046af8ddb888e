#include "runtime/v8/prologues.h"

enum {
	/* Checks for deoptimisation and for a higher tier may come before the frame. */
	MAX_PROLOGUE_BYTES = 160,
	/* The arguments are dropped after the frame. */
	MAX_EPILOGUE_BYTES = 64,
};

enum {
	X86_REX_B = 0x41,
	X86_PUSH = 0x50,
	X86_POP = 0x58,
	X86_RET = 0xc3,
	X86_REGISTER_MASK = 7,
	X86_R8 = 8,
	/* Baseline code loads a few registers, and calls a builtin that makes its frame. */
	X86_BASELINE_PROLOGUE_BYTES = 32,
};

/* stp fp, lr, [sp, #-16]!; mov fp, sp */
#define ARM64_PUSH_RECORD 0xa9bf7bfd
#define ARM64_SET_FP 0x910003fd
/* ldp fp, lr, [sp], #16 */
#define ARM64_POP_RECORD 0xa8c17bfd
#define ARM64_RET 0xd65f03c0

static struct sonde_error *add(v8_frameless_vec *spans, size_t first, size_t last,
			       uint8_t return_register, uint8_t pushed_words)
{
	return vec_push(spans, (struct v8_frameless){ first, last, return_register, pushed_words });
}

/* It ends by popping the return address, dropping surplus arguments, pushing it and returning. */
static struct sonde_error *add_x86_epilogue(struct cursor code, v8_frameless_vec *spans)
{
	size_t start = cursor_offset(&code), count = MIN(cursor_left(&code), MAX_EPILOGUE_BYTES);
	const uint8_t *bytes = code.next;

	for (size_t push = 0; push + 2 < count; push++) {
		uint8_t number = bytes[push + 1] & X86_REGISTER_MASK;

		if (bytes[push] != X86_REX_B || bytes[push + 1] != X86_PUSH + number ||
		    bytes[push + 2] != X86_RET)
			continue;

		const uint8_t *pop =
			memmem(bytes, push, (uint8_t[]){ X86_REX_B, X86_POP + number }, 2);

		if (pop)
			TRY(add(spans, start + (pop - bytes) + 2, start + push, X86_R8 + number,
				0));
		return add(spans, start, start + push + 2, ARCH_NO_REGISTER, 0);
	}
	return add(spans, start, start, ARCH_NO_REGISTER, 0);
}

static struct sonde_error *find_x86(struct cursor code, bool is_baseline, v8_frameless_vec *spans)
{
	/* push rbp; mov rbp, rsp. And mov rsp, rbp; pop rbp. */
	static const uint8_t enter[] = { 0x55, 0x48, 0x89, 0xe5 };
	static const uint8_t leave[] = { 0x48, 0x8b, 0xe5, 0x5d };

	if (is_baseline)
		return add(spans, 0, X86_BASELINE_PROLOGUE_BYTES, ARCH_NO_REGISTER, 0);

	/* Code that takes over a running loop has no prologue. */
	const uint8_t *found = memmem(code.start, MIN(cursor_left(&code), MAX_PROLOGUE_BYTES),
				      enter, sizeof(enter));

	if (found) {
		size_t push = found - code.start;

		TRY(add(spans, 0, push, ARCH_NO_REGISTER, 0));
		TRY(add(spans, push + 1, push + 1, ARCH_NO_REGISTER, 1));
	}
	while ((found = memmem(code.next, cursor_left(&code), leave, sizeof(leave)))) {
		cursor_bytes(&code, found + sizeof(leave) - code.next);
		TRY(add_x86_epilogue(code, spans));
	}
	return NULL;
}

static struct sonde_error *find_arm64(struct cursor code, uint8_t link, v8_frameless_vec *spans)
{
	uint32_t previous = 0;
	size_t left_at = 0;

	while (cursor_left(&code)) {
		size_t offset = cursor_offset(&code);
		uint32_t instruction = cursor_u32(&code);

		if (previous == ARM64_PUSH_RECORD && instruction == ARM64_SET_FP &&
		    offset < MAX_PROLOGUE_BYTES && !spans->count)
			TRY(add(spans, 0, offset, link, 0));
		if (previous == ARM64_POP_RECORD)
			left_at = offset;
		if (instruction == ARM64_RET && left_at && offset - left_at < MAX_EPILOGUE_BYTES)
			TRY(add(spans, TAKE(left_at), offset, link, 0));
		previous = instruction;
	}
	return NULL;
}

struct sonde_error *v8_find_frameless(const struct arch *arch, struct cursor code, bool is_baseline,
				      v8_frameless_vec *spans)
{
	return arch == &arch_arm64 ? find_arm64(code, arch->unwind->link, spans)
				   : find_x86(code, is_baseline, spans);
}
