/*
 * V8, as Node.js has it. All that a frame needs is in the registers and the copy of the stack, so
 * samples are read late. Compiled frames are named by their PC and interpreted ones by their
 * bytecode, as a frame's closure may have moved or died by then.
 */
#include "runtime/v8/walk.h"

static void v8_close(struct runtime_reader *reader)
{
	struct v8 *v8 = container_of(reader, struct v8, reader);

	v8_codes_free(&v8->codes);
	v8_regions_free(&v8->regions);
	v8_heap_free(&v8->heap);
	index_map_free(&v8->interpreter_returns);
}

static struct sonde_error *prepare(struct v8 *v8, const struct arch *arch)
{
	struct runtime_reader *reader = &v8->reader;

	if (arch != &arch_x86_64 && arch != &arch_arm64)
		return error_new(SONDE_ERROR_UNSUPPORTED, "V8 is read only on x86-64 and arm64");
	v8->heap = (struct v8_heap){ &v8->layout, reader->image.pid };
	v8->regions = (struct v8_regions){ &reader->image, &v8->layout };
	v8->codes = (struct v8_codes){ { &v8->heap }, reader->frames };
	TRY(frame_table_add_marker(reader->frames, "[JavaScript function unknown]",
				   &v8->codes.unknown));
	return v8_layout_learn(&reader->image, &v8->layout);
}

static struct sonde_error *v8_read_stack(struct runtime_reader *reader,
					 const struct sampled_thread *thread,
					 struct managed_stack *stack)
{
	struct v8 *v8 = container_of(reader, struct v8, reader);

	if (!v8->layout.version)
		TRY(prepare(v8, thread->arch));
	if (!v8->layout.version)
		return NULL;
	v8_codes_trim(&v8->codes);
	TRY(v8_regions_refresh(&v8->regions, thread->time_ns, false));
	return v8_walk_stack(v8, thread, stack);
}

const struct runtime runtime_v8 = {
	.name = "JavaScript",
	.signatures = { "v8dbg_SmiTag" },
	.reader_bytes = sizeof(struct v8),
	.read = v8_read_stack,
	.close = v8_close,
	.patience_ms = 10,
};
