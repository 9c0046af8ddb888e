/* CPython's memory. The input is laid out at a fixed address, and starts with Py_Version. */
#include "fuzz.h"
#include "runtime/runtime.h"

enum {
	RUNTIME_AT = 64,
};

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	static char names[] = "\0Py_Version\0_PyRuntime";
	static ElfW(Sym) items[] = { { 1, .st_shndx = 1, .st_value = FUZZ_BASE },
				     { 12, .st_shndx = 1, .st_value = FUZZ_BASE + RUNTIME_AT } };
	uint8_t *memory = fuzz_memory(bytes, size_bytes);
	const struct image_symbols symbols = { items, ARRAY_SIZE(items), names, sizeof(names) };
	struct sampled_thread thread = {
		getpid(),        .timing = READ_PROMPT, .is_in_kernel = true, .arch = &arch_x86_64,
		.sp = FUZZ_BASE, .stack_bytes = 4096
	};
	CLEANUP(managed_stack_free) struct managed_stack stack = { 0 };
	CLEANUP(freep) struct runtime_reader *reader = calloc(1, runtime_python.reader_bytes);
	struct sonde_error *error = NULL;
	const uint32_t placeholder = 0x44495421, tid = getpid();

	if (!reader)
		abort();
	/* An input cannot know which thread it is to describe. */
	for (uint8_t *at = memory;
	     (at = memmem(at, memory + FUZZ_MEMORY_BYTES - at, &placeholder, 4)); at += 4)
		memcpy(at, &tid, sizeof(tid));
	thread.stack = memory;
	reader->image = (struct runtime_image){ &runtime_python, "python", &symbols, 0, getpid() };
	TRY(frame_table_new(&reader->frames));
	for (; !error && thread.time_ns < 2; thread.time_ns++) {
		stack.steps.count = stack.frames.count = 0;
		error = runtime_python.read(reader, &thread, &stack);
	}
	runtime_python.close(reader);
	frame_table_free(reader->frames);
	return error;
}
