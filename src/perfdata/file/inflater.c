#include "perfdata/file/inflater.h"

#include <inttypes.h>

struct sonde_error *inflater_feed(struct inflater *inflater, const struct record *compressed)
{
	struct cursor body = record_body(compressed);
	/* The second kind states its size, so that it can be padded. */
	uint64_t size =
		compressed->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
	const void *bytes = cursor_bytes(&body, size);

	TRY(cursor_check(&body, "a compressed record"));
	if (!inflater->zstd)
		inflater->zstd = ZSTD_createDCtx();
	if (!inflater->zstd)
		return error_no_memory();
	inflater->input = (ZSTD_inBuffer){ bytes, size };
	inflater->input_offset = compressed->offset;
	inflater->output.swap = compressed->swap;
	return NULL;
}

static struct sonde_error *damaged(const struct inflater *inflater, const char *cause)
{
	return error_new(SONDE_ERROR_FORMAT,
			 "the compressed record at offset %" PRIu64 " is damaged: %s",
			 inflater->input_offset, cause);
}

static struct sonde_error *inflate_more(struct inflater *inflater)
{
	ZSTD_outBuffer room = { 0 };

	TRY(stream_window_make_room(&inflater->output, &room.dst, &room.size));
	size_t result = ZSTD_decompressStream(inflater->zstd, &room, &inflater->input);
	if (ZSTD_isError(result))
		return damaged(inflater, ZSTD_getErrorName(result));
	inflater->output.bytes.count += room.pos;
	inflater->draining = room.pos == room.size;
	return NULL;
}

struct sonde_error *inflater_next(struct inflater *inflater, struct record *record)
{
	enum framing framing;

	while ((framing = stream_window_next(&inflater->output, record)) == FRAMING_INCOMPLETE) {
		if (inflater->input.pos == inflater->input.size && !inflater->draining) {
			record->bytes = NULL;
			return NULL;
		}
		TRY(inflate_more(inflater));
	}
	if (framing == FRAMING_DAMAGED || record_is_compressed(record))
		return damaged(inflater, "what it holds are not records");
	record->offset = inflater->input_offset;
	return NULL;
}

void inflater_free(struct inflater *inflater)
{
	ZSTD_freeDCtx(inflater->zstd);
	stream_window_free(&inflater->output);
	*inflater = (struct inflater){ 0 };
}
