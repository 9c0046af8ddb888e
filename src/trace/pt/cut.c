#include "trace/pt/cut.h"

#include "trace/pt/packets.h"

#define PSB_PAIR "\x02\x82"
#define PSB PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR
#define TSC_EPOCH_MASK (UINT64_C(0xff) << 56)

struct cutter {
	struct pt_input *input;
	struct pt_stream *stream;
	uint64_t tsc_epoch;
	/* The start of a chunk whose end lies in a later piece. */
	struct buffer open;
};

static void cutter_free(struct cutter *cutter)
{
	buffer_free(&cutter->open);
}

/* Yields @end if there is none. The packet before may end in the same bytes; the next cannot. */
static const uint8_t *find_psb(const uint8_t *from, const uint8_t *end)
{
	const uint8_t *psb = memmem(from, end - from, PSB, strlen(PSB));

	if (!psb)
		return end;
	while ((size_t)(end - psb) >= strlen(PSB PSB_PAIR) &&
	       memcmp(psb + strlen(PSB), PSB_PAIR, strlen(PSB_PAIR)) == 0)
		psb += strlen(PSB_PAIR);
	return psb;
}

/* Successive snapshots of a ring may hold the same chunks. The later copy is the more complete. */
static void drop_repeats(struct pt_stream *stream, uint64_t start_ns)
{
	size_t count = stream->chunks.count;

	if (!count || vec_last(&stream->chunks)->end != CHUNK_BEFORE_PAUSE)
		return;
	while (count && stream->chunks.items[count - 1].start_ns >= start_ns)
		count--;
	stream->chunks.count = count;
}

static struct sonde_error *add_chunk(struct cutter *cutter, const uint8_t *bytes, size_t size_bytes)
{
	struct pt_stream *stream = cutter->stream;
	struct pt_chunk chunk = { bytes, size_bytes, .tsc_epoch = cutter->tsc_epoch };
	uint64_t tsc;

	TRY(pt_packets_read_header(bytes, size_bytes, &tsc, &chunk.start_ip));
	if (tsc && cutter->input->has_times)
		chunk.start_ns = intel_pt_time_ns(&cutter->input->setup, tsc | chunk.tsc_epoch);
	if (chunk.start_ns)
		drop_repeats(stream, chunk.start_ns);
	if (stream->chunks.count)
		chunk.start_ns = MAX(chunk.start_ns, vec_last(&stream->chunks)->start_ns);
	return vec_push(&stream->chunks, chunk);
}

static struct sonde_error *close_chunk(struct cutter *cutter)
{
	size_t size_bytes = cutter->open.bytes.count;

	TRY(buffer_check(&cutter->open));
	if (!size_bytes)
		return NULL;
	const uint8_t *bytes =
		arena_copy(&cutter->input->arena, cutter->open.bytes.items, size_bytes);
	buffer_clear(&cutter->open);
	return bytes ? add_chunk(cutter, bytes, size_bytes) : error_no_memory();
}

/* After a gap, what comes before the first PSB cannot be decoded. */
static struct sonde_error *add_bytes(struct cutter *cutter, const uint8_t *bytes, size_t size_bytes)
{
	const uint8_t *end = bytes + size_bytes, *psb = find_psb(bytes, end);

	if (cutter->open.bytes.count)
		buffer_append(&cutter->open, bytes, psb - bytes);
	if (psb == end)
		return NULL;
	TRY(close_chunk(cutter));
	for (const uint8_t *next; (next = find_psb(psb + strlen(PSB), end)) != end; psb = next)
		TRY(add_chunk(cutter, psb, next - psb));
	buffer_append(&cutter->open, psb, end - psb);
	return NULL;
}

static struct sonde_error *add_gap(struct cutter *cutter, enum chunk_end kind)
{
	TRY(close_chunk(cutter));
	if (!cutter->stream->chunks.count)
		TRY(vec_push(&cutter->stream->chunks, (struct pt_chunk){ 0 }));
	vec_last(&cutter->stream->chunks)->end = kind;
	return NULL;
}

/* The next piece's offset tells padding, which may be in the middle of a packet, from trace. */
static struct sonde_error *add_streamed(struct cutter *cutter, const struct aux_record *piece,
					const struct aux_record *next, size_t *next_loss)
{
	const u64_vec *losses = &cutter->stream->losses;
	bool is_continued = next &&
			    piece->size_bytes - (next->offset - piece->offset) < sizeof(uint64_t) &&
			    next->offset - piece->offset <= piece->size_bytes;
	size_t size_bytes = is_continued ? next->offset - piece->offset : piece->size_bytes;
	size_t taken_bytes = 0;

	for (; *next_loss < losses->count; ++*next_loss) {
		uint64_t before_bytes =
			MAX(losses->items[*next_loss], piece->offset) - piece->offset;

		if (before_bytes > size_bytes)
			break;
		before_bytes = MAX(before_bytes, taken_bytes);
		TRY(add_bytes(cutter, piece->bytes + taken_bytes, before_bytes - taken_bytes));
		TRY(add_gap(cutter, CHUNK_BEFORE_LOSS));
		taken_bytes = before_bytes;
	}
	TRY(add_bytes(cutter, piece->bytes + taken_bytes, size_bytes - taken_bytes));
	return next && !is_continued ? add_gap(cutter, CHUNK_BEFORE_LOSS) : NULL;
}

static struct sonde_error *add_snapshot(struct cutter *cutter, const struct aux_record *piece)
{
	if (piece->offset && !cutter->stream->chunks.count)
		TRY(add_gap(cutter, CHUNK_BEFORE_PAUSE));
	TRY(add_bytes(cutter, piece->bytes, piece->size_bytes));
	return add_gap(cutter, CHUNK_BEFORE_PAUSE);
}

struct sonde_error *pt_cut_stream(struct pt_input *input, struct pt_stream *stream)
{
	CLEANUP(cutter_free) struct cutter cutter = { input, stream };
	size_t next_loss = 0;

	vec_for_each (piece, &stream->pieces) {
		const struct aux_record *next =
			piece < vec_last(&stream->pieces) ? piece + 1 : NULL;

		cutter.tsc_epoch = piece->reference & TSC_EPOCH_MASK;
		TRY(input->setup.is_snapshot ? add_snapshot(&cutter, piece)
					     : add_streamed(&cutter, piece, next, &next_loss));
	}
	return close_chunk(&cutter);
}
