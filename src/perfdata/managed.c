#include "perfdata/managed.h"

#include "perfdata/build.h"

enum {
	STACK_ROOM_BYTES = UINT16_MAX - 256
};

enum frame_flags {
	FRAME_IS_MARKER = 1 << 0,
	FRAME_IS_LINE_ESTIMATED = 1 << 1,
};

void managed_stack_free(struct managed_stack *stack)
{
	vec_free(&stack->steps);
	vec_free(&stack->frames);
}

static void build_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strnlen(text, MANAGED_MAX_TEXT_BYTES));
	buffer_append(out, "", 1);
}

static void build_fields(struct buffer *out, const struct managed_frame *frame)
{
	build_text(out, frame->function);
	build_text(out, frame->module);
	build_text(out, frame->file);
	build_u32(out, frame->line);
	build_u32(out, (frame->is_marker ? FRAME_IS_MARKER : 0) |
			       (frame->is_line_estimated ? FRAME_IS_LINE_ESTIMATED : 0));
	build_u32(out, frame->author.user);
	build_u64(out, frame->author.started_ns);
}

struct managed_frame managed_frame_decode(struct cursor *fields)
{
	struct managed_frame frame;

	frame.function = cursor_string(fields);
	frame.module = cursor_string(fields);
	frame.file = cursor_string(fields);
	frame.line = cursor_u32(fields);

	uint32_t flags = cursor_u32(fields);

	frame.is_marker = flags & FRAME_IS_MARKER;
	frame.is_line_estimated = flags & FRAME_IS_LINE_ESTIMATED;
	frame.author.user = cursor_u32(fields);
	frame.author.started_ns = cursor_u64(fields);
	return frame;
}

void build_managed_frame(struct buffer *out, const struct managed_frame *frame)
{
	size_t begin = build_begin(out, RECORD_MANAGED_FRAME, 0);

	build_fields(out, frame);
	build_end(out, begin);
}

void build_token_definition(const struct builder *builder, uint32_t number,
			    const struct managed_frame *frame)
{
	const uint16_t type_and_flags[] = { PERF_RECORD_KSYMBOL_TYPE_OOL, 0 };
	size_t begin = build_begin(builder->out, PERF_RECORD_KSYMBOL, 0);

	build_u64(builder->out, TOKEN_FRAME + number);
	build_u32(builder->out, 1);
	buffer_append(builder->out, type_and_flags, sizeof(type_and_flags));
	build_fields(builder->out, frame);
	build_end_with_origin(builder, begin, NO_PID, NO_PID);
}

void build_managed_stack(struct buffer *out, const struct managed_stack *stack)
{
	size_t begin = build_begin(out, RECORD_MANAGED_STACK, 0), step_count = 0, frame_count = 0;

	vec_for_each (step, &stack->steps) {
		size_t needed = MAX(frame_count, step->first_frame + step->frame_count);

		if ((step_count + 1) * sizeof(*step) + needed * sizeof(uint32_t) > STACK_ROOM_BYTES)
			break;
		step_count++;
		frame_count = needed;
	}
	buffer_append(out, &stack->head, sizeof(stack->head));
	build_u32(out, step_count);
	build_u32(out, frame_count);
	buffer_append(out, stack->steps.items, step_count * sizeof(*stack->steps.items));
	buffer_append(out, stack->frames.items, frame_count * sizeof(*stack->frames.items));
	build_end(out, begin);
}

struct sonde_error *managed_stack_decode(const struct record *record, struct managed_stack *stack)
{
	struct cursor body = record_body(record);
	const void *head = cursor_bytes(&body, sizeof(stack->head));
	uint32_t step_count = cursor_u32(&body), frame_count = cursor_u32(&body);
	const void *steps = cursor_array(&body, step_count, sizeof(*stack->steps.items));
	const void *frames = cursor_array(&body, frame_count, sizeof(*stack->frames.items));
	uint64_t named_count = 0;

	TRY(cursor_check(&body, "a runtime's stack"));
	memcpy(&stack->head, head, sizeof(stack->head));
	TRY(vec_splice_bytes(&stack->steps, sizeof(*stack->steps.items), 0, stack->steps.count,
			     steps, step_count));
	TRY(vec_splice_bytes(&stack->frames, sizeof(*stack->frames.items), 0, stack->frames.count,
			     frames, frame_count));
	vec_for_each (step, &stack->steps) {
		named_count += step->frame_count;
		if ((uint64_t)step->first_frame + step->frame_count > frame_count ||
		    named_count > frame_count)
			cursor_fail(&body);
	}
	return cursor_check(&body, "a runtime's stack");
}
