#include "record/recent_records.h"

#include <zstd.h>

/* Records leave a segment at a time, so this is how much longer than asked they may be held. */
#define SEGMENT_NS NS_PER_SECOND

enum {
	SEGMENT_BYTES = 256 << 10,
	COMPRESSION_LEVEL = 1,
};

struct packed_segment {
	uint64_t newest_ns;
	size_t plain_bytes, packed_bytes;
	void *packed;
};

static struct sonde_error *check_zstd(size_t result)
{
	if (!ZSTD_isError(result))
		return NULL;
	return error_new(SONDE_ERROR_OTHER, "cannot keep samples in memory: %s",
			 ZSTD_getErrorName(result));
}

static struct sonde_error *seal(struct recent_records *recent)
{
	struct packed_segment segment = { recent->newest_ns, recent->open.bytes.count };
	size_t room_bytes = ZSTD_compressBound(segment.plain_bytes);

	recent->zstd = recent->zstd ?: ZSTD_createCCtx();
	if (!recent->zstd)
		return error_no_memory();
	TRY(vec_reserve(&recent->segments, 1));
	TRY(vec_reserve(&recent->scratch.bytes, room_bytes));
	segment.packed_bytes =
		ZSTD_compressCCtx(recent->zstd, recent->scratch.bytes.items, room_bytes,
				  recent->open.bytes.items, segment.plain_bytes, COMPRESSION_LEVEL);
	TRY(check_zstd(segment.packed_bytes));
	segment.packed = malloc(segment.packed_bytes);
	if (!segment.packed)
		return error_no_memory();
	memcpy(segment.packed, recent->scratch.bytes.items, segment.packed_bytes);
	recent->segments.items[recent->segments.count++] = segment;
	recent->packed_bytes += segment.packed_bytes;
	buffer_clear(&recent->open);
	return NULL;
}

struct sonde_error *recent_records_add(struct recent_records *recent, const struct record *record,
				       uint64_t now_ns)
{
	size_t open_bytes = recent->open.bytes.count;

	if (open_bytes >= SEGMENT_BYTES || (open_bytes && now_ns - recent->opened_ns >= SEGMENT_NS))
		TRY(seal(recent));
	if (!recent->open.bytes.count)
		recent->opened_ns = now_ns;
	recent->newest_ns = now_ns;
	buffer_append(&recent->open, record->bytes, record->size_bytes);
	return buffer_check(&recent->open);
}

static struct sonde_error *unpack(struct recent_records *recent,
				  const struct packed_segment *segment, record_batch_taker *take,
				  void *context)
{
	TRY(vec_reserve(&recent->scratch.bytes, segment->plain_bytes));
	TRY(check_zstd(ZSTD_decompress(recent->scratch.bytes.items, segment->plain_bytes,
				       segment->packed, segment->packed_bytes)));
	return take(context, cursor_over(recent->scratch.bytes.items, segment->plain_bytes));
}

struct sonde_error *recent_records_expire(struct recent_records *recent, uint64_t start_ns,
					  record_batch_taker *take, void *context)
{
	while (recent->segments.count) {
		struct packed_segment oldest = recent->segments.items[0];

		if (oldest.newest_ns >= start_ns && recent->packed_bytes <= RECENT_MAX_BYTES)
			break;
		TRY(unpack(recent, &oldest, take, context));
		TRY(vec_splice(&recent->segments, 0, 1, &oldest, 0));
		recent->packed_bytes -= oldest.packed_bytes;
		recent->dropped_ns = oldest.newest_ns;
		free(oldest.packed);
	}
	return NULL;
}

struct sonde_error *recent_records_read(struct recent_records *recent, record_batch_taker *take,
					void *context)
{
	vec_for_each (segment, &recent->segments)
		TRY(unpack(recent, segment, take, context));
	return take(context, cursor_over(recent->open.bytes.items, recent->open.bytes.count));
}

void recent_records_free(struct recent_records *recent)
{
	vec_for_each (segment, &recent->segments)
		free(segment->packed);
	vec_free(&recent->segments);
	buffer_free(&recent->open);
	buffer_free(&recent->scratch);
	ZSTD_freeCCtx(recent->zstd);
}
