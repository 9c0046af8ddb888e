/*
 * V8's memory, laid out as in Node.js 24. The input is at a fixed address, and starts with a choice
 * of architecture, the registers and changes to that layout. The stack follows.
 */
#include "fuzz.h"
#include "runtime/v8/walk.h"

enum {
	STACK_AT = 64,
	STACK_BYTES = 448,
	BUILTINS_AT = 1 << 20,
	NATIVE_AT = 2 << 20,
};

static const struct v8_layout layout = {
	136,
	{ [V8_BYTECODE_DATA] = 64,
	  [V8_BYTECODE_POSITIONS] = 24,
	  [V8_CODE_DATA] = 8,
	  [V8_CODE_POSITIONS] = 16,
	  [V8_CODE_FLAGS] = 52,
	  [V8_CODE_SIZE] = 56,
	  [V8_FUNCTION_SHARED] = 32,
	  [V8_SHARED_SCOPE] = 24,
	  [V8_SHARED_SCRIPT] = 40,
	  [V8_STREAM_INSTRUCTIONS] = 32,
	  [V8_DEOPT_LITERALS] = 3,
	  [V8_DEOPT_INLININGS] = 8,
	  [V8_SCOPE_FIRST_LOCAL] = 5,
	  [V8_TYPE_BYTECODE] = 186,
	  [V8_TYPE_CODE] = 187,
	  [V8_TYPE_DEBUG_INFO] = 154,
	  [V8_TYPE_MAP] = 272,
	  [V8_TYPE_INTERPRETER_DATA] = 188,
	  [V8_TYPE_SCOPE] = 280,
	  [V8_TYPE_SCRIPT] = 167,
	  [V8_TYPE_SHARED] = 282,
	  [V8_TYPE_SHARED_WRAPPER] = 195,
	  [V8_TYPE_STREAM] = 192,
	  [V8_TYPE_BYTES] = 217,
	  [V8_TYPE_TRUSTED_BYTES] = 196,
	  [V8_KIND_BASELINE] = 10,
	  [V8_FRAME_ENTRY] = 1,
	  [V8_FRAME_CONSTRUCT_ENTRY] = 2,
	  [V8_FRAME_WASM] = 4,
	  [V8_REGISTER_BYTECODE] = 12,
	  [V8_REGISTER_OFFSET] = 9 },
	{ FUZZ_BASE + BUILTINS_AT, FUZZ_BASE + NATIVE_AT },
	{ { [4] = 1, 2, 3 }, { [4] = 1, 3, 5 } },
};

static const struct v8_region regions[] = {
	{ { FUZZ_BASE, FUZZ_BASE + FUZZ_MEMORY_BYTES }, V8_GENERATED },
	{ { FUZZ_BASE + NATIVE_AT, FUZZ_BASE + NATIVE_AT + FUZZ_MEMORY_BYTES }, V8_NATIVE },
};

static struct sonde_error *read_twice(struct v8 *v8, struct sampled_thread *thread)
{
	CLEANUP(managed_stack_free) struct managed_stack stack = { 0 };

	TRY(vec_append(&v8->regions.known, regions, ARRAY_SIZE(regions)));
	TRY(runtime_v8.read(&v8->reader, thread, &stack));
	/* A later sample has what is kept checked again. */
	thread->time_ns = INT64_MAX;
	stack.steps.count = stack.frames.count = 0;
	return runtime_v8.read(&v8->reader, thread, &stack);
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	uint8_t *memory = fuzz_memory(bytes, size_bytes);
	struct cursor head = cursor_over(bytes, size_bytes);
	struct sampled_thread thread = { getpid(), .sp = FUZZ_BASE + STACK_AT,
					 .stack_bytes = STACK_BYTES };
	struct v8 v8 = { .reader.image.pid = getpid(), .layout = layout };

	thread.stack = memory + STACK_AT;
	thread.arch = cursor_u64(&head) & 1 ? &arch_arm64 : &arch_x86_64;
	thread.pc = cursor_u64(&head);
	thread.fp = cursor_u64(&head);
	thread.registers[layout.at[V8_REGISTER_BYTECODE]] = cursor_u64(&head);
	thread.registers[layout.at[V8_REGISTER_OFFSET]] = cursor_u64(&head);
	thread.registers[arch_arm64.unwind->link] = cursor_u64(&head);
	/* The layout is the process's word too: a constant, counted from 1, and its value. */
	for (size_t i = 0, constant; i < 3 && (constant = cursor_u8(&head) - 1) < V8_CONSTANT_COUNT;
	     i++)
		v8.layout.at[constant] = cursor_u32(&head) ?: 1;
	TRY(frame_table_new(&v8.reader.frames));
	v8.heap = (struct v8_heap){ &v8.layout, getpid() };
	v8.regions = (struct v8_regions){ .layout = &v8.layout, .read_ns = UINT64_MAX };
	v8.codes = (struct v8_codes){ { &v8.heap }, v8.reader.frames };

	struct sonde_error *error = read_twice(&v8, &thread);

	runtime_v8.close(&v8.reader);
	frame_table_free(v8.reader.frames);
	return error;
}
