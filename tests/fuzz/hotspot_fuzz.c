/*
 * HotSpot's memory, laid out at a fixed address. The input starts with a choice of architecture and
 * release, and the registers. It is read as tables, and then as a small JVM of the layout below.
 */
#include "base/clock.h"
#include "fuzz.h"
#include "runtime/hotspot/walk.h"

enum {
	REGISTERS_AT = 8,
	HEAPS_AT = 0x120,
	COUNTERS_AT = 0x170,
	EXPORTS_AT = 0x180,
	CHANGES_AT = 0x1e0,
	STACK_AT = 0x200,
	STACK_BYTES = 0x200,
	INTERPRETER_AT = 0x800,
	BLOBS_AT = 0x900,
	CODE_END_AT = 0x1000,
};

static const uint64_t fields[HOTSPOT_FIELD_COUNT] = {
	[CODE_CACHE_HEAP] = FUZZ_BASE + HEAPS_AT,
	[PERF_COUNTERS] = FUZZ_BASE + COUNTERS_AT,
	[JAVA_HEAP] = FUZZ_BASE + COUNTERS_AT + 8,
	[SPACE_HIGH_ADDRESS] = 8,
	[HEAP_SEGMENT_MAP] = 16,
	[HEAP_SEGMENT_SHIFT] = 24,
	[BLOCK_BYTES] = 8,
	[BLOB_SIZE] = 8,
	[NMETHOD_COMPILE_ID] = 12,
	[NMETHOD_METHOD] = 16,
	[BLOB_CODE_ADDRESS] = 24,
	[BLOB_CODE] = 24,
	[NMETHOD_ENTRY_ADDRESS] = 24,
	[NMETHOD_SCOPES_ADDRESS] = 32,
	[NMETHOD_IMMUTABLE] = 32,
	[BLOB_FRAME_WORDS] = 40,
	[BLOB_FRAME_COMPLETE] = 44,
	[NMETHOD_STUBS] = 48,
	[NMETHOD_METADATA] = 48,
	[NMETHOD_PCS] = 52,
	[NMETHOD_DEPENDENCIES] = 56,
	[NMETHOD_NULL_CHECKS] = 56,
	[NMETHOD_OSR_BCI] = 60,
	[NMETHOD_OSR_ENTRY] = 64,
	[NMETHOD_DEOPT_ADDRESS] = 72,
	[NMETHOD_DEOPT] = 72,
	[NMETHOD_ORIGINAL_PC] = 80,
	[NMETHOD_IMMUTABLE_SIZE] = 84,
	[NMETHOD_SCOPES] = 88,
	[NMETHOD_ENTRY] = 92,
	[NMETHOD_BYTES] = 96,
	[PC_SCOPE] = 4,
	[PC_BYTES] = 8,
	[METHOD_CONSTANT_WORDS] = 8,
	[METHOD_FLAGS] = 12,
	[METHOD_CODE_SIZE] = 14,
	[METHOD_NAME_INDEX] = 16,
	[METHOD_SIGNATURE_INDEX] = 18,
	[METHOD_CONSTANT_BYTES] = 24,
	[POOL_SOURCE_INDEX] = 8,
	[POOL_CACHE] = 16,
	[POOL_CLASSES] = 24,
	[POOL_BYTES] = 32,
	[CLASS_METHODS] = 8,
	[CLASS_SUPER] = 16,
	[CLASS_SUBCLASS] = 24,
	[CALL_BYTES] = 8,
	[LIST_ITEMS] = 8,
	[SYMBOL_BODY] = 2,
};

static void read_as_tables(void)
{
	struct hotspot_layout layout = { getpid() };

	for (size_t i = 0; i < HOTSPOT_EXPORT_COUNT; i++)
		layout.exports[i] = FUZZ_BASE + EXPORTS_AT + i * sizeof(uint64_t);
	if (hotspot_layout_read(&layout))
		hotspot_flag_is_on(&layout, "DebugNonSafepoints");
}

static void describe_jvm(uint8_t choice, struct jvm *jvm)
{
	*jvm = (struct jvm){ { getpid() },
			     .version = choice & 1 ? 25 : 17,
			     .arch = choice & 2 ? &arch_arm64 : &arch_x86_64,
			     .code_cache = { FUZZ_BASE + INTERPRETER_AT, FUZZ_BASE + CODE_END_AT },
			     .interpreter = { FUZZ_BASE + INTERPRETER_AT, FUZZ_BASE + BLOBS_AT },
			     .call_stub_return = FUZZ_BASE + CODE_END_AT - 8,
			     .describes_all_code = choice & 4 };
	memcpy(jvm->layout.fields, fields, sizeof(fields));
	memset(jvm->layout.has, true, sizeof(jvm->layout.has));
	jvm->layout.has[CODE_CACHE_HEAPS] = false;
	jvm->layout.has[NMETHOD_IMMUTABLE] = choice & 8;
	jvm->layout.has[BLOB_MUTABLE] = jvm->layout.has[BLOB_MUTABLE_SIZE] = choice & 16;
	jvm->layout.has[CACHE_CALLS] = choice & 32;
}

/* The layout is the process's word too. Each change is a field, counted from 1, and its value. */
static void change_layout(struct cursor changes, struct hotspot_layout *layout)
{
	for (size_t field; (field = cursor_u8(&changes) - 1) < HOTSPOT_FIELD_COUNT;) {
		struct hotspot_layout changed = *layout;

		changed.fields[field] = cursor_u64(&changes);
		if (jvm_is_walkable(&changed))
			*layout = changed;
	}
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	uint8_t *memory = fuzz_memory(bytes, size_bytes);
	CLEANUP(jvm_free) struct jvm jvm = { 0 };
	CLEANUP(java_methods_free) struct java_methods methods = { &jvm };
	CLEANUP(code_blobs_free) struct code_blobs blobs = { &jvm, &methods };
	CLEANUP(java_walker_free) struct java_walker walker = { &jvm, &methods, &blobs };
	CLEANUP(managed_stack_free) struct managed_stack stack = { 0 };

	read_as_tables();
	describe_jvm(memory[0], &jvm);
	change_layout(cursor_over(memory + CHANGES_AT, STACK_AT - CHANGES_AT), &jvm.layout);
	TRY(frame_table_new(&jvm.frames));

	struct sampled_thread thread = { .arch = jvm.arch,
					 .sp = FUZZ_BASE + STACK_AT,
					 .stack = memory + STACK_AT,
					 .stack_bytes = STACK_BYTES,
					 .is_copy_full = memory[0] & 64 };

	memcpy(thread.registers, memory + REGISTERS_AT, sizeof(thread.registers));
	thread.pc = thread.registers[jvm.arch->unwind->pc];
	thread.fp = thread.registers[jvm.arch->unwind->fp];
	/* The second round finds that one byte has changed. */
	for (int round = 0; round < 2 && !jvm.error; round++) {
		stack.steps.count = stack.frames.count = 0;
		thread.time_ns = clock_monotonic_ns();
		jvm_begin_sample(&jvm, &thread);
		java_walk(&walker, &thread, &stack);
		vec_for_each (step, &stack.steps)
			if (step->first_frame + step->frame_count > stack.frames.count)
				abort();
		memory[memory[1] << 8 | memory[2]] ^= memory[3];
	}
	frame_table_free(jvm.frames);
	return jvm.error;
}
