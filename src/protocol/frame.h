/*
 * Messages as bytes. The link carries frames in both directions, and a run's journal is a series of
 * them. A frame is a header of eight bytes and a payload:
 *
 *	u32 size of the payload, little-endian
 *	u8  lane
 *	u8  type
 *	u8  1 if the payload is a zstd frame, else 0
 *	u8  0xa5, so that stray text is noticed at once
 */
#pragma once

#include "base/buffer.h"

enum {
	/* Before and after compression. */
	FRAME_MAX_PAYLOAD_BYTES = 16 << 20
};

struct frame_label {
	uint8_t lane;
	uint8_t type;
};

/* With @compresses, the payload is compressed if that pays and this build can. */
MUST_CHECK struct sonde_error *frame_encode(struct buffer *out, struct frame_label label,
					    const struct buffer *payload, bool compresses);

struct link_frame {
	struct frame_label label;
	struct buffer payload;
};

/* Takes bytes in pieces of any size. A zeroed one is ready. */
struct frame_decoder {
	struct buffer input;
	size_t taken_bytes;
};

MUST_CHECK struct sonde_error *frame_decoder_feed(struct frame_decoder *decoder, const void *bytes,
						  size_t size_bytes);

/* If a frame is whole, it replaces what @frame held. After an error the stream is beyond use. */
MUST_CHECK struct sonde_error *frame_decoder_next(struct frame_decoder *decoder,
						  struct link_frame *frame, bool *is_whole);

static inline void frame_decoder_free(struct frame_decoder *decoder)
{
	buffer_free(&decoder->input);
}

static inline void frame_free(struct link_frame *frame)
{
	buffer_free(&frame->payload);
}
