#include "views/script/output/sideband.h"

#include "base/file.h"
#include "views/script/output/record_text.h"

static bool shows_line(const struct sideband *sideband, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return sideband->mappings;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return sideband->tasks;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return sideband->switches;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return sideband->losses;
	default:
		return false;
	}
}

static struct sonde_error *write_line(FILE *stream, const struct sideband *sideband,
				      const struct record *record)
{
	const struct recording *recording = sideband->recording;
	CLEANUP(buffer_free) struct buffer start = { 0 };
	struct origin origin;

	TRY(record_decode_origin(recording->meta, record, &origin));
	script_put_origin(&start, sideband->options, recording->meta, record, &origin,
			  replay_task(recording->replay, origin.pid, origin.tid, MOMENT_LATEST).comm
				  ?: "");
	TRY(buffer_check(&start));
	fputs(buffer_string(&start), stream);
	return record_write_line(stream, record);
}

static struct sonde_error *add_lines(struct sideband *sideband, const struct record *record,
				     size_t *length)
{
	CLEANUP(freep) char *text = NULL;
	CLEANUP(fclosep) FILE *stream = open_memstream(&text, length);

	if (!stream)
		return error_no_memory();
	if (sideband->dumps)
		TRY(record_write_dump(stream, sideband->recording, record));
	if (shows_line(sideband, record->type))
		TRY(write_line(stream, sideband, record));
	if (ferror(stream) || fclose(TAKE(stream)))
		return error_no_memory();
	buffer_append(&sideband->lines, text, *length);
	return buffer_check(&sideband->lines);
}

struct sonde_error *sideband_observe(void *context, struct sighting *sighting)
{
	struct sideband *sideband = context;

	if (sideband->dumps || shows_line(sideband, sighting->record->type))
		TRY(add_lines(sideband, sighting->record, &sighting->held_bytes));
	sighting->wants_names = true;
	sighting->tag = sideband->start + sideband->lines.bytes.count;
	return NULL;
}

void sideband_take(struct sideband *sideband, uint64_t tag, struct buffer *text)
{
	uint64_t end = MIN(tag, sideband->start + sideband->lines.bytes.count);

	if (end <= sideband->taken)
		return;
	buffer_append(text, sideband->lines.bytes.items + (sideband->taken - sideband->start),
		      end - sideband->taken);
	sideband->taken = end;
	if (end - sideband->start >= sideband->lines.bytes.count / 2) {
		buffer_drop_front(&sideband->lines, end - sideband->start);
		sideband->start = end;
	}
}

void sideband_free(struct sideband *sideband)
{
	buffer_free(&sideband->lines);
}
