/*
 * Frames over a pair of descriptors, alike at both ends. A thread of its own does all the reading
 * and writing and keeps up a heartbeat, so that a peer that is busy is never taken for one that is
 * gone. Any thread may use a link.
 */
#pragma once

#include "protocol/frame.h"
#include "protocol/protocol.h"

enum {
	/* How many requests a lane may have unanswered. More frames than this break the link. */
	LINK_WINDOW = 8
};

struct link;

/* The descriptors, which may be the same, stay the caller's. A @silence_ns of 0 is no limit. */
MUST_CHECK struct sonde_error *link_open(int input_fd, int output_fd, uint64_t silence_ns,
					 struct link **link);

/* No other thread may be using it. */
void link_close(struct link *link);

/* Never blocks. */
MUST_CHECK struct sonde_error *link_send(struct link *link, struct frame_label label,
					 const struct buffer *payload, bool compresses);

/* Waits for the lane's next frame. A broken link still yields those that had arrived. */
MUST_CHECK struct sonde_error *link_receive(struct link *link, enum lane lane,
					    struct link_frame *frame);

/* Makes every call fail, those that wait too. Consumes @reason; the first one stands. */
void link_break(struct link *link, struct sonde_error *reason);

/* Why the link is broken, or null. */
MUST_CHECK struct sonde_error *link_check(struct link *link);

/* Whether it broke because nothing came for too long. */
bool link_is_silent(struct link *link);
