/*
 * What a frame of a stack is. Most are addresses of native code. Any other kind has a token, which
 * stands in call chains as if it were an address, and a record that defines it. That record is a
 * kernel symbol one byte long, so perf and samply show the frame's name too.
 */
#pragma once

#include "base/macros.h"

enum frame_kind {
	FRAME_NATIVE,
	/* A function of Python, Java or JavaScript, whether or not it has been compiled. */
	FRAME_INTERPRETED,
	/* No code, but a remark on the sample. */
	FRAME_MARKER,
};

/* Recordings hold these numbers, as they do the kinds. */
enum marker {
	MARKER_NONE,
	/* Stands for the callers that a stack lacks. */
	MARKER_TRUNCATED,
	MARKER_BLOCKED,
	MARKER_PREEMPTED,
	/* Cost that the kernel counted and no sample saw. */
	MARKER_NOT_SAMPLED,
	/* Stands for frames within a stack that could not be read. */
	MARKER_UNKNOWN_FRAMES,
};

/* Zeroed, it is native code. */
struct frame_type {
	enum frame_kind kind : 4;
	enum marker marker : 4;
} __attribute__((packed));

static inline bool frame_is_wait(struct frame_type type)
{
	return type.marker == MARKER_BLOCKED || type.marker == MARKER_PREEMPTED;
}

/* The sample's period was measured, and so owes nothing to chance. */
static inline bool frame_is_measured(struct frame_type type)
{
	return frame_is_wait(type) || type.marker == MARKER_NOT_SAMPLED;
}

struct frame_definition {
	/* No kernel has code at such an address. */
	uint64_t token;
	const char *name;
	struct frame_type type;
};

/* The flags of its record. */
uint16_t frame_type_encode(struct frame_type type);

/* The type of what a PERF_RECORD_KSYMBOL with these @flags announces at @address. */
struct frame_type frame_type_decode(uint64_t address, uint16_t flags);

enum wait_frame {
	WAIT_BLOCKED,
	WAIT_BLOCKED_NO_STACK,
	WAIT_PREEMPTED,
	WAIT_PREEMPTED_NO_STACK,
	WAIT_FRAME_COUNT
};

/* The leaves of waits. See perfdata/wall_clock.h. */
extern const struct frame_definition wait_frames[WAIT_FRAME_COUNT];

enum unsampled_frame {
	UNSAMPLED_KERNEL,
	UNSAMPLED_PART_OF_PERIOD,
	UNSAMPLED_THROTTLED,
	UNSAMPLED_LOST,
	UNSAMPLED_MISSED_TICKS,
	UNSAMPLED_SET_USER_ID,
	UNSAMPLED_EXEC_AND_EXIT,
	UNSAMPLED_FRAME_COUNT
};

/* One for each reason. See perfdata/cpu_time.h. */
extern const struct frame_definition unsampled_frames[UNSAMPLED_FRAME_COUNT];

/* For text, which has the names of frames and not their types. */
struct frame_type frame_type_of_name(const char *name);
