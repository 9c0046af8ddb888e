#include "perfdata/frame.h"

#include "base/hash.h"

/* The kernel uses only the lowest bit of a symbol's flags. */
enum {
	KIND_SHIFT = 8,
	MARKER_SHIFT = 12,
	PART_MASK = 0xf,
};

const struct frame_definition wait_frames[WAIT_FRAME_COUNT] = {
	[WAIT_BLOCKED] = { 0x10, "[blocked]", { FRAME_MARKER, MARKER_BLOCKED } },
	[WAIT_BLOCKED_NO_STACK] = { 0x20,
				    "[blocked, stack unknown]",
				    { FRAME_MARKER, MARKER_BLOCKED } },
	[WAIT_PREEMPTED] = { 0x30, "[preempted]", { FRAME_MARKER, MARKER_PREEMPTED } },
	[WAIT_PREEMPTED_NO_STACK] = { 0x40,
				      "[preempted, stack unknown]",
				      { FRAME_MARKER, MARKER_PREEMPTED } },
};

#define UNSAMPLED(token, reason)                         \
	{                                                \
		token, "[not sampled: " reason "]",      \
		{                                        \
			FRAME_MARKER, MARKER_NOT_SAMPLED \
		}                                        \
	}

const struct frame_definition unsampled_frames[UNSAMPLED_FRAME_COUNT] = {
	[UNSAMPLED_KERNEL] = UNSAMPLED(0x100, "kernel"),
	[UNSAMPLED_PART_OF_PERIOD] = UNSAMPLED(0x110, "under one period"),
	[UNSAMPLED_THROTTLED] = UNSAMPLED(0x120, "throttled"),
	[UNSAMPLED_LOST] = UNSAMPLED(0x130, "lost"),
	[UNSAMPLED_MISSED_TICKS] = UNSAMPLED(0x140, "missed ticks"),
	[UNSAMPLED_SET_USER_ID] = UNSAMPLED(0x150, "set-user-ID program"),
	[UNSAMPLED_EXEC_AND_EXIT] = UNSAMPLED(0x160, "exec and exit"),
};

struct frame_type frame_type_of_name(const char *name)
{
	for (size_t i = 0; *name == '[' && i < WAIT_FRAME_COUNT; i++)
		if (equal_string(name, wait_frames[i].name))
			return wait_frames[i].type;
	for (size_t i = 0; *name == '[' && i < UNSAMPLED_FRAME_COUNT; i++)
		if (equal_string(name, unsampled_frames[i].name))
			return unsampled_frames[i].type;
	return (struct frame_type){ FRAME_NATIVE };
}

uint16_t frame_type_encode(struct frame_type type)
{
	return type.kind << KIND_SHIFT | type.marker << MARKER_SHIFT;
}

struct frame_type frame_type_decode(uint64_t address, uint16_t flags)
{
	/* Version 1 has these frames alone, and no types in its flags. */
	for (size_t i = 0; !flags && i < WAIT_FRAME_COUNT; i++)
		if (address == wait_frames[i].token)
			return wait_frames[i].type;
	return (struct frame_type){ flags >> KIND_SHIFT & PART_MASK, flags >> MARKER_SHIFT };
}
