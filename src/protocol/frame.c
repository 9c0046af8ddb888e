#include "protocol/frame.h"

#include <endian.h>

#include "protocol/compress.h"

enum {
	CHECK_BYTE = 0xa5,
	SMALLEST_COMPRESSED_BYTES = 512
};

struct header {
	uint32_t size_bytes;
	struct frame_label label;
	uint8_t is_compressed;
	uint8_t check;
};

struct sonde_error *frame_encode(struct buffer *out, struct frame_label label,
				 const struct buffer *payload, bool compresses)
{
	CLEANUP(buffer_free) struct buffer compressed = { 0 };
	struct header header = { .label = label, .check = CHECK_BYTE };

	TRY(buffer_check(payload));
	if (payload->bytes.count > FRAME_MAX_PAYLOAD_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "a message would take more than %d MiB",
				 FRAME_MAX_PAYLOAD_BYTES >> 20);
	header.is_compressed = compresses && payload->bytes.count >= SMALLEST_COMPRESSED_BYTES &&
			       payload_compress(payload, &compressed);
	if (header.is_compressed)
		payload = &compressed;
	header.size_bytes = htole32(payload->bytes.count);
	buffer_append(out, &header, sizeof(header));
	buffer_append(out, payload->bytes.items, payload->bytes.count);
	return buffer_check(out);
}

struct sonde_error *frame_decoder_feed(struct frame_decoder *decoder, const void *bytes,
				       size_t size_bytes)
{
	buffer_drop_front(&decoder->input, TAKE(decoder->taken_bytes));
	buffer_append(&decoder->input, bytes, size_bytes);
	return buffer_check(&decoder->input);
}

struct sonde_error *frame_decoder_next(struct frame_decoder *decoder, struct link_frame *frame,
				       bool *is_whole)
{
	const char *next = buffer_string(&decoder->input) + decoder->taken_bytes;
	size_t left_bytes = decoder->input.bytes.count - decoder->taken_bytes;
	struct header header;

	*is_whole = false;
	if (left_bytes < sizeof(header))
		return NULL;
	memcpy(&header, next, sizeof(header));
	size_t size_bytes = le32toh(header.size_bytes);
	if (header.check != CHECK_BYTE || header.is_compressed > 1)
		return error_new(SONDE_ERROR_FORMAT, "bytes arrived that are no message");
	if (size_bytes > FRAME_MAX_PAYLOAD_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "a message claims more than the %d MiB allowed",
				 FRAME_MAX_PAYLOAD_BYTES >> 20);
	if (size_bytes > left_bytes - sizeof(header))
		return NULL;

	*is_whole = true;
	decoder->taken_bytes += sizeof(header) + size_bytes;
	frame->label = header.label;
	buffer_clear(&frame->payload);
	if (header.is_compressed)
		return payload_decompress(next + sizeof(header), size_bytes,
					  FRAME_MAX_PAYLOAD_BYTES, &frame->payload);
	buffer_append(&frame->payload, next + sizeof(header), size_bytes);
	return buffer_check(&frame->payload);
}
