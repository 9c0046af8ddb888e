#include "perfdata/file/writer.h"

#include <errno.h>
#include <zstd.h>

#include "base/file.h"
#include "perfdata/build.h"
#include "perfdata/file/writer_features.h"

enum {
	FLUSH_BYTES = 256 << 10,
	MAX_RECORD_BYTES = UINT16_MAX / 8 * 8,
	/* So that even what does not compress at all fits in one record. */
	PIECE_BYTES = 60 << 10,
	/* These make a compressor of about 4 MiB. */
	FRUGAL_WINDOW_LOG = 21,
	FRUGAL_TABLE_LOG = 18,
};

struct writer {
	struct writer_options options;
	const struct meta *meta;
	struct perfdata_header header;
	uint64_t written_bytes;
	/* What comes next in the output, and records that have yet to be compressed into it. */
	struct buffer pending;
	struct buffer plain;
	ZSTD_CCtx *zstd;
	struct compression compression;
	struct sample_times {
		uint64_t first_ns, last_ns;
	} sample_times;
	/* Where the RECORD_AUXTRACE records are, without which perf cannot put them in order. */
	VEC(struct perfdata_section) trace_pieces;
};

/* All pieces form one zstd stream. Each is flushed, so that a file can end after any of them. */
static struct sonde_error *compress_piece(struct writer *writer, const void *bytes, size_t size)
{
	struct perf_event_header header = { .type = RECORD_COMPRESSED };

	TRY(vec_reserve(&writer->pending.bytes, MAX_RECORD_BYTES));
	char *record = writer->pending.bytes.items + writer->pending.bytes.count;
	ZSTD_inBuffer input = { bytes, size };
	ZSTD_outBuffer output = { record, MAX_RECORD_BYTES, sizeof(header) };
	size_t left = ZSTD_compressStream2(writer->zstd, &output, &input, ZSTD_e_flush);

	if (left)
		return error_new(SONDE_ERROR_OTHER, "cannot compress %s: %s", writer->options.name,
				 ZSTD_getErrorName(left));
	header.size = output.pos;
	memcpy(record, &header, sizeof(header));
	writer->pending.bytes.count += output.pos;
	writer->compression.plain_bytes += size;
	writer->compression.packed_bytes += output.pos;
	return NULL;
}

static struct sonde_error *compress_plain(struct writer *writer)
{
	size_t size = writer->plain.bytes.count;

	TRY(buffer_check(&writer->plain));
	for (size_t done = 0; done < size; done += PIECE_BYTES)
		TRY(compress_piece(writer, writer->plain.bytes.items + done,
				   MIN(size - done, PIECE_BYTES)));
	buffer_clear(&writer->plain);
	return NULL;
}

struct sonde_error *writer_flush(struct writer *writer)
{
	struct buffer *pending = &writer->pending;

	TRY(compress_plain(writer));
	TRY(buffer_check(pending));
	TRY(fd_write_fully(writer->options.fd, pending->bytes.items, pending->bytes.count,
			   writer->options.name));
	writer->written_bytes += pending->bytes.count;
	buffer_clear(pending);
	return NULL;
}

/* perf needs these for --time in percent. */
static void note_sample_time(struct writer *writer, const void *bytes, size_t size_bytes)
{
	struct record record = { .type = PERF_RECORD_SAMPLE,
				 .bytes = bytes,
				 .size_bytes = size_bytes };
	struct sample_times *times = &writer->sample_times;
	struct origin origin;

	if (error_discard(record_decode_origin(writer->meta, &record, &origin)) || !origin.time_ns)
		return;
	times->first_ns = MIN(times->first_ns ?: UINT64_MAX, origin.time_ns);
	times->last_ns = MAX(times->last_ns, origin.time_ns);
}

static struct sonde_error *add(struct writer *writer, const void *record, size_t size_bytes,
			       bool compresses_any)
{
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	if (header.type == PERF_RECORD_SAMPLE)
		note_sample_time(writer, record, size_bytes);
	/* Readers expect the kernel's records inside the compressed stream, and no others. */
	bool compresses = writer->zstd && (compresses_any || header.type < RECORD_FIRST_USER_TYPE);
	/* Other readers want each compressed record to end with a whole one, where that can be. */
	if (!compresses || writer->plain.bytes.count + size_bytes > PIECE_BYTES)
		TRY(compress_plain(writer));
	if (header.type == RECORD_AUXTRACE)
		TRY(vec_push(&writer->trace_pieces,
			     (struct perfdata_section){ writer_size_bytes(writer), header.size }));
	buffer_append(compresses ? &writer->plain : &writer->pending, record, size_bytes);
	return writer->pending.bytes.count >= FLUSH_BYTES ? writer_flush(writer) : NULL;
}

struct sonde_error *writer_add(struct writer *writer, const void *record, size_t size_bytes)
{
	return add(writer, record, size_bytes, false);
}

struct sonde_error *writer_add_compressed(struct writer *writer, const void *record,
					  size_t size_bytes)
{
	return add(writer, record, size_bytes, true);
}

struct sonde_error *writer_end_round(struct writer *writer)
{
	const struct perf_event_header round_end = { RECORD_FINISHED_ROUND, 0, sizeof(round_end) };

	return writer_add(writer, &round_end, sizeof(round_end));
}

uint64_t writer_size_bytes(const struct writer *writer)
{
	return writer->written_bytes + writer->pending.bytes.count;
}

static void append_ids(struct buffer *out, const struct meta_event *event)
{
	buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
}

/* A feature that is too large for a record, such as a very long command line, is left out. */
static void pipe_feature(struct writer *writer, struct buffer *out, enum perfdata_feature feature)
{
	size_t begin = build_begin(out, RECORD_FEATURE, 0);

	build_u64(out, feature);
	size_t content = out->bytes.count;
	feature_encode(out, feature, writer->meta, &writer->compression);
	if (out->bytes.count == content || out->bytes.count - begin > MAX_RECORD_BYTES)
		out->bytes.count = begin;
	else
		build_end(out, begin);
}

static void pipe_event_name(struct buffer *out, const struct meta_event *event)
{
	if (!event->name || !event->ids.count)
		return;
	size_t begin = build_begin(out, RECORD_EVENT_UPDATE, 0);

	build_u64(out, EVENT_UPDATE_NAME);
	build_u64(out, event->ids.items[0]);
	buffer_append(out, event->name, strlen(event->name) + 1);
	build_end(out, begin);
}

static void pipe_tracing_data(struct buffer *out, const struct meta *meta)
{
	if (!meta->tracing_data_bytes)
		return;
	size_t begin = build_begin(out, RECORD_TRACING_DATA, 0);

	build_u32(out, ALIGN_UP(meta->tracing_data_bytes, sizeof(uint64_t)));
	build_end(out, begin);
	buffer_append(out, meta->tracing_data, meta->tracing_data_bytes);
	buffer_align(out, sizeof(uint64_t));
}

/* All that is known before the first sample, as records. */
static void describe_in_records(struct writer *writer, struct buffer *out)
{
	const struct meta *meta = writer->meta;

	for (int feature = FEATURE_HOSTNAME; feature < PERFDATA_FEATURE_BITS; feature++)
		if (feature != FEATURE_COMMAND_LINE || writer->options.pipe_mode)
			pipe_feature(writer, out, feature);
	feature_encode(out, FEATURE_BUILD_ID, meta, &writer->compression);
	pipe_tracing_data(out, meta);
	vec_for_each (event, &meta->events)
		pipe_event_name(out, event);
}

/*
 * The header, each event's ids, and then the attributes, which point back at those. The sections
 * that describe the recording come only at its end, so a preamble that other readers never look at
 * says the same, for a file that does not get that far.
 */
static void begin_file(struct writer *writer)
{
	const struct meta *meta = writer->meta;
	struct perfdata_header *header = &writer->header;
	struct perfdata_section ids = { .offset = sizeof(*header) };
	uint32_t attr_bytes = feature_attr_bytes(meta);
	CLEANUP(buffer_free) struct buffer preamble = { 0 };
	struct buffer *out = &writer->pending;

	build_fact(&preamble, FACT_PREAMBLE, "1");
	describe_in_records(writer, &preamble);
	header->size = sizeof(*header);
	header->attr_size = attr_bytes + sizeof(ids);
	header->attrs.offset = sizeof(*header);
	vec_for_each (event, &meta->events)
		header->attrs.offset += event->ids.count * sizeof(uint64_t);
	header->attrs.size = meta->events.count * header->attr_size;
	header->data.offset = header->attrs.offset + header->attrs.size + preamble.bytes.count;

	buffer_append(out, header, sizeof(*header));
	vec_for_each (event, &meta->events)
		append_ids(out, event);
	vec_for_each (event, &meta->events) {
		ids.size = event->ids.count * sizeof(uint64_t);
		feature_encode_attr(out, event, attr_bytes);
		buffer_append(out, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
	buffer_append(out, preamble.bytes.items, preamble.bytes.count);
	out->failed |= preamble.failed;
}

static struct sonde_error *begin_pipe(struct writer *writer)
{
	const struct meta *meta = writer->meta;
	uint32_t attr_bytes = feature_attr_bytes(meta);
	struct buffer *out = &writer->pending;

	writer->header.size = PERFDATA_PIPE_HEADER_BYTES;
	buffer_append(out, &writer->header, PERFDATA_PIPE_HEADER_BYTES);
	vec_for_each (event, &meta->events) {
		size_t begin = build_begin(out, RECORD_ATTR, 0);

		/* Readers of a pipe find the ids behind an attribute of the size that they know. */
		feature_encode_attr(out, event, MAX(attr_bytes, PERF_ATTR_SIZE_VER7));
		append_ids(out, event);
		if (out->bytes.count - begin > MAX_RECORD_BYTES)
			return error_new(
				SONDE_ERROR_LIMIT,
				"an event is open %zu times, too many for a pipe's header\n"
				"record to a file instead",
				event->ids.count);
		build_end(out, begin);
	}
	describe_in_records(writer, out);
	return NULL;
}

struct sonde_error *writer_new(const struct writer_options *options, const struct meta *meta,
			       struct writer **result)
{
	CLEANUP(writer_freep) struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return error_no_memory();
	writer->options = *options;
	writer->meta = meta;
	writer->header.magic = PERFDATA_MAGIC;
	writer->compression.level = options->compression_level;
	if (options->compression_level) {
		writer->zstd = ZSTD_createCCtx();
		if (!writer->zstd)
			return error_no_memory();
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
				       options->compression_level);
	}
	if (writer->zstd && options->is_frugal) {
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, FRUGAL_WINDOW_LOG);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, FRUGAL_TABLE_LOG);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_chainLog, FRUGAL_TABLE_LOG);
	}

	if (options->pipe_mode)
		TRY(begin_pipe(writer));
	else
		begin_file(writer);
	vec_for_each (fact, &meta->facts)
		build_fact(&writer->pending, fact->key, fact->value);
	TRY(writer_flush(writer));
	*result = TAKE(writer);
	return NULL;
}

static void encode_trace_index(struct buffer *out, const struct writer *writer)
{
	if (writer->trace_pieces.count)
		build_u64(out, writer->trace_pieces.count);
	vec_for_each (piece, &writer->trace_pieces)
		buffer_append(out, piece, sizeof(*piece));
}

/* A table with a section for each feature that is present, and then their contents. */
static struct sonde_error *append_features(struct writer *writer)
{
	CLEANUP(buffer_free) struct buffer contents = { 0 };
	struct perfdata_section sections[PERFDATA_FEATURE_BITS];
	size_t count = 0;

	for (int feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
		size_t begin = contents.bytes.count;

		if (feature == FEATURE_AUXTRACE)
			encode_trace_index(&contents, writer);
		else if (feature == FEATURE_SAMPLE_TIME && writer->sample_times.last_ns)
			buffer_append(&contents, &writer->sample_times,
				      sizeof(writer->sample_times));
		else
			feature_encode(&contents, feature, writer->meta, &writer->compression);
		if (contents.bytes.count == begin)
			continue;
		writer->header.features[feature / 64] |= UINT64_C(1) << (feature % 64);
		sections[count++] =
			(struct perfdata_section){ begin, contents.bytes.count - begin };
	}
	for (size_t i = 0; i < count; i++)
		sections[i].offset += writer_size_bytes(writer) + count * sizeof(*sections);
	buffer_append(&writer->pending, sections, count * sizeof(*sections));
	buffer_append(&writer->pending, contents.bytes.items, contents.bytes.count);
	return buffer_check(&contents);
}

static struct sonde_error *finish_file(struct writer *writer)
{
	int fd = writer->options.fd;
	uint64_t data_end = writer->written_bytes;

	writer->header.data.size = data_end - writer->header.data.offset;
	TRY(append_features(writer));
	struct sonde_error *error = writer_flush(writer);
	/* Half a table behind the records of a partial file would be read as a damaged record. */
	if (error && ftruncate(fd, data_end) < 0)
		return error_advise(error, "the file ends with a part of its header");
	TRY(error);
	if (pwrite(fd, &writer->header, sizeof(writer->header), 0) != sizeof(writer->header))
		return error_os(errno, "cannot write the header of %s", writer->options.name);
	return NULL;
}

struct sonde_error *writer_finish(struct writer *writer)
{
	TRY(writer_flush(writer));
	if (!writer->options.pipe_mode)
		return finish_file(writer);
	feature_encode(&writer->pending, FEATURE_BUILD_ID, writer->meta, &writer->compression);
	return writer_flush(writer);
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	buffer_free(&writer->pending);
	buffer_free(&writer->plain);
	vec_free(&writer->trace_pieces);
	free(writer);
}
