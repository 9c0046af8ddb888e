/* From a place in code to its frames, inlined ones included. */
#include "runtime/v8/code.h"

static struct sonde_error *add_frame(struct v8_codes *codes, const struct v8_function *function,
				     struct v8_position *position, u32_vec *frames)
{
	if (!function->name)
		return vec_push(frames, codes->unknown);
	if (!position->frame) {
		struct managed_frame frame = v8_function_frame(function, position->source_offset);

		TRY(frame_table_add(codes->frames, &frame, &position->frame));
	}
	return vec_push(frames, position->frame);
}

struct sonde_error *v8_code_add_frames(struct v8_codes *codes, struct v8_code *code,
				       uint32_t offset, u32_vec *frames)
{
	struct v8_position nowhere = { .source_offset = V8_NO_OFFSET };

	if (code->kind == V8_STUB)
		return NULL;

	struct v8_position *position =
		offset == V8_NO_OFFSET ? &nowhere : v8_positions_find(&code->positions, offset);

	/* A call is numbered after the one that it is in, which also rules out a circle. */
	for (size_t limit = code->inlinings.count; position->inlining;) {
		if (position->inlining > limit) {
			TRY(vec_push(frames, codes->unknown));
			position = &nowhere;
			break;
		}
		limit = position->inlining - 1;
		TRY(add_frame(codes, &code->inlinings.items[limit].function, position, frames));
		position = &code->inlinings.items[limit].call;
	}
	return add_frame(codes, &code->function, position, frames);
}
