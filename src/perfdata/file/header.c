#include "perfdata/file/header.h"

#include <inttypes.h>

#include "perfdata/file/features.h"
#include "perfdata/framing.h"

struct sonde_error *header_identify(struct cursor start, struct header_kind *kind)
{
	if (!cursor_left(&start))
		return error_new(SONDE_ERROR_FORMAT,
				 "not a recording: it is empty (it ends at offset 0)");

	uint64_t magic = cursor_u64(&start);
	if (!start.failed && memcmp(start.start, "PERFFILE", sizeof(magic)) == 0)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the signature at offset 0 is that of perf before Linux 3.2");
	if (magic != PERFDATA_MAGIC && magic != bswap_64(PERFDATA_MAGIC))
		return error_new(SONDE_ERROR_FORMAT,
				 "not a recording: the perf.data signature is missing at offset 0");

	start.swap = kind->swap = magic != PERFDATA_MAGIC;
	kind->pipe_mode = cursor_u64(&start) == PERFDATA_PIPE_HEADER_BYTES;
	return cursor_check(&start, "the header");
}

static struct perfdata_section read_place(struct cursor *cursor)
{
	struct perfdata_section section;

	section.offset = cursor_u64(cursor);
	section.size = cursor_u64(cursor);
	return section;
}

static struct cursor section_of(const struct cursor *file, struct perfdata_section section)
{
	struct cursor rest = cursor_at(file, section.offset);

	return cursor_split(&rest, section.size);
}

static struct sonde_error *read_events(const struct cursor *file,
				       const struct perfdata_header *header, struct meta *meta)
{
	struct cursor attrs = section_of(file, header->attrs);
	/* Lists that overlap could otherwise make a small file hold any number of ids. */
	struct cursor id_budget = cursor_at(file, 0);

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perfdata_section))
		return error_new(SONDE_ERROR_FORMAT,
				 "the attribute size at offset 16 is %" PRIu64
				 ", which is too small",
				 header->attr_size);
	if (attrs.failed || !header->attrs.size)
		return error_new(SONDE_ERROR_FORMAT,
				 "the list of events, at offset %" PRIu64 ", is empty or cut short",
				 header->attrs.offset);
	while (cursor_left(&attrs)) {
		struct cursor attr =
			cursor_split(&attrs, header->attr_size - sizeof(struct perfdata_section));
		struct perfdata_section place = read_place(&attrs);
		struct cursor ids = section_of(file, place);

		TRY(cursor_check(&attrs, "the list of events"));
		TRY(features_read_event(meta, &attr));
		if (!cursor_bytes(&id_budget, place.size))
			cursor_fail(&ids);
		TRY(features_read_ids(meta, ids));
	}
	return NULL;
}

static bool has_feature(const struct perfdata_header *header, unsigned int feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

static void read_feature_bits(struct cursor *cursor, struct perfdata_header *header)
{
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = cursor_u64(cursor);

	/*
	 * The bitmap is an array of the recorder's longs, so a 32-bit big-endian machine has the
	 * halves of each word exchanged. Every perf writes the host name, which shows whether they
	 * are.
	 */
	if (!has_feature(header, FEATURE_HOSTNAME) && has_feature(header, 32 + FEATURE_HOSTNAME))
		for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
			header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static void read_features(const struct cursor *file, const struct perfdata_header *header,
			  struct meta *meta, struct notes *notes)
{
	struct cursor table = cursor_at(file, header->data.offset + header->data.size);

	for (unsigned int feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
		if (!has_feature(header, feature))
			continue;

		struct cursor section = section_of(file, read_place(&table));
		if (notes_demote(notes, cursor_check(&table, "the table of header sections")))
			return;
		notes_demote(notes, features_read(meta, feature, section));
	}
}

static void read_preamble(const struct cursor *file, const struct perfdata_header *header,
			  struct meta *meta, struct notes *notes)
{
	uint64_t start = header->attrs.offset + header->attrs.size;
	struct cursor records =
		section_of(file, (struct perfdata_section){ start, header->data.offset - start });
	struct record record;

	if (framing_next(&records, &record) != FRAMING_WHOLE || record.type != RECORD_EVENT_TYPE)
		return;
	do
		notes_demote(notes, features_read_record(meta, &record));
	while (meta_number(meta, FACT_PREAMBLE) == 1 &&
	       framing_next(&records, &record) == FRAMING_WHOLE);
}

struct sonde_error *header_read(struct cursor file, struct meta *meta, struct notes *notes,
				struct header_layout *layout)
{
	struct cursor cursor = cursor_at(&file, offsetof(struct perfdata_header, size));
	struct perfdata_header header = { .size = cursor_u64(&cursor) };

	header.attr_size = cursor_u64(&cursor);
	header.attrs = read_place(&cursor);
	header.data = read_place(&cursor);
	header.event_types = read_place(&cursor);
	if (header.size < offsetof(struct perfdata_header, features))
		return error_new(SONDE_ERROR_FORMAT,
				 "the header size at offset 8 is %" PRIu64 ", which is too small",
				 header.size);
	if (header.size >= sizeof(header))
		read_feature_bits(&cursor, &header);
	TRY(cursor_check(&cursor, "the header"));
	TRY(read_events(&file, &header, meta));

	struct cursor rest = cursor_at(&file, header.data.offset);
	if (rest.failed || header.data.offset < offsetof(struct perfdata_header, features))
		return error_new(SONDE_ERROR_FORMAT,
				 "the records are said to start at offset %" PRIu64
				 ", which is not between the header and the end of the file",
				 header.data.offset);

	*layout = (struct header_layout){
		.unfinished = !header.data.size,
		.cut_short = header.data.size > cursor_left(&rest),
		.has_more_files = has_feature(&header, FEATURE_DIRECTORY),
	};
	bool whole = !layout->unfinished && !layout->cut_short;
	layout->data = cursor_split(&rest, whole ? header.data.size : cursor_left(&rest));
	(whole ? read_features : read_preamble)(&file, &header, meta, notes);
	return NULL;
}
