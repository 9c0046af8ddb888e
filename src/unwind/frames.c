#include "unwind/frames.h"

#include "unwind/expression.h"

enum {
	/* What x86-64 code may use below the stack pointer. */
	RED_ZONE_BYTES = 128
};

uint64_t frames_sample_value(const struct frames *frames, const void *values, size_t index)
{
	uint64_t value;

	memcpy(&value, (const uint8_t *)values + index * sizeof(value), sizeof(value));
	return frames->sample->swap ? bswap_64(value) : value;
}

bool frames_read_elsewhere(struct frames *frames, uint64_t address, size_t size_bytes,
			   uint64_t *value)
{
	const struct unwind_memory *other = &frames->sample->other_stack;
	uint64_t offset = address - other->start, bytes = 0;

	if (offset >= other->size_bytes || other->size_bytes - offset < size_bytes) {
		frames->missed_stack = true;
		return false;
	}
	memcpy(&bytes, (const uint8_t *)other->bytes + offset, size_bytes);
	*value = le64toh(bytes);
	return true;
}

static uint64_t to_word(const struct frames *frames, uint64_t value)
{
	return frames->arch->word_bytes == 4 ? (uint32_t)value : value;
}

bool frames_sampled_register(const struct frames *frames, unsigned int number, uint64_t *value)
{
	const struct arch_unwind *unwind = frames->arch->unwind;

	if (number >= unwind->register_count)
		return false;

	uint64_t mask = frames->sample->register_mask;

	if (!(mask >> unwind->perf_registers[number] & 1) ||
	    (frames->sample->has_only_pc_and_sp && number != unwind->pc && number != unwind->sp))
		return false;
	*value = to_word(frames,
			 frames_sample_value(frames, frames->sample->registers,
					     arch_register_index(frames->arch, mask, number)));
	return true;
}

static const struct location *find_saved(const struct rule *rule, unsigned int number)
{
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].number == number)
			return &rule->saved[i].location;
	return NULL;
}

/* Compilers leave a register's slot in the table after an epilogue has popped it. */
static bool is_popped(const struct frame *frame, const struct location *location)
{
	return frame->is_exact && frame->has_sp && location->kind == LOCATION_AT_CFA &&
	       frame->cfa + location->offset < frame->sp;
}

bool frames_register(struct frames *frames, const struct frame *frame, unsigned int number,
		     uint64_t *value)
{
	const struct arch_unwind *unwind = frames->arch->unwind;

	if (number >= unwind->register_count)
		return false;
	if (number == unwind->sp) {
		*value = frame->sp;
		return frame->has_sp;
	}
	if (number == unwind->fp) {
		*value = frame->fp;
		/* It was saved out of reach, or its table calls it undefined. */
		frames->missed_stack |= !frame->has_fp;
		return frame->has_fp;
	}
	if (number == unwind->pc) {
		*value = frame->pc;
		return true;
	}
	while (frame > frames->items) {
		frame--;
		if (!frame->has_cfa)
			return false;

		const struct location *location = find_saved(frame->rule, number);

		if (location && !is_popped(frame, location))
			return frames_evaluate(frames, frame, location, value);
	}
	return frames_sampled_register(frames, number, value);
}

bool frames_restore(struct frames *frames, const struct frame *frame, unsigned int number,
		    uint64_t *value)
{
	const struct location *location = find_saved(frame->rule, number);

	if (!location || is_popped(frame, location))
		return frames_register(frames, frame, number, value);
	return frames_evaluate(frames, frame, location, value);
}

struct expression_scope {
	struct expression_frame base;
	struct frames *frames;
	const struct frame *frame;
};

static bool read_scope_register(const struct expression_frame *base, uint64_t number,
				uint64_t *value)
{
	const struct expression_scope *scope = container_of(base, struct expression_scope, base);

	return number < ARCH_MAX_REGISTERS &&
	       frames_register(scope->frames, scope->frame, number, value);
}

static bool read_scope_memory(const struct expression_frame *base, uint64_t address,
			      size_t size_bytes, uint64_t *value)
{
	const struct expression_scope *scope = container_of(base, struct expression_scope, base);
	struct frames *frames = scope->frames;

	if (frames->stack_start - 1 - address < RED_ZONE_BYTES) {
		frames->missed_red_zone = true;
		address = frames->red_zone_stand_in;
	}
	return size_bytes <= sizeof(*value) && frames_read(frames, address, size_bytes, value);
}

static bool evaluate_expression(struct frames *frames, const struct frame *frame,
				const struct location *location, uint64_t *value)
{
	struct expression_scope scope = {
		{ read_scope_register, read_scope_memory, frames->arch->word_bytes },
		frames,
		frame,
	};
	bool is_cfa = location == &frame->rule->cfa;

	return expression_evaluate(cursor_over(location->expression, location->expression_bytes),
				   &scope.base, is_cfa ? NULL : &frame->cfa, value);
}

bool frames_evaluate(struct frames *frames, const struct frame *frame,
		     const struct location *location, uint64_t *value)
{
	if (!frames->lookups_left)
		return false;
	frames->lookups_left--;

	switch (location->kind) {
	case LOCATION_AT_CFA:
		return frames_read_word(frames, frame->cfa + location->offset, value);
	case LOCATION_IS_CFA:
		*value = to_word(frames, frame->cfa + location->offset);
		return true;
	case LOCATION_IS_REGISTER:
		if (!frames_register(frames, frame, location->source, value))
			return false;
		*value = to_word(frames, *value + location->offset);
		return true;
	case LOCATION_IS_LOADED:
		if (!frames_register(frames, frame, location->source, value) ||
		    !frames_read_word(frames, *value + location->load_offset, value))
			return false;
		*value = to_word(frames, *value + location->offset);
		return true;
	case LOCATION_AT_EXPRESSION:
		return evaluate_expression(frames, frame, location, value) &&
		       frames_read_word(frames, *value, value);
	case LOCATION_IS_EXPRESSION:
		return evaluate_expression(frames, frame, location, value);
	default:
		return false;
	}
}
