#include "replay/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/file.h"
#include "binary/binary.h"
#include "perfdata/file/ordered_reader.h"
#include "store/pack.h"
#include "store/store.h"

static bool carries_names(const struct meta *meta)
{
	return equal_string(meta_fact(meta, FACT_NAMES_VERSION) ?: "", NAMES_VERSION);
}

static struct sonde_error *open_binaries(struct recording *recording,
					 const struct recording_options *wanted)
{
	const struct meta *meta = recording->meta;
	const struct perf_event_attr *attr = &meta->events.items[0].attr;

	notes_demote(recording->notes, store_open(NULL, 0, &recording->store));
	if (recording->store)
		store_borrow(recording->store, &recording->unpacked);

	struct binary_options options = {
		.symfs = wanted->symfs,
		.vmlinux = wanted->vmlinux,
		.files_used = wanted->files_used,
		.store = recording->store,
		.notes = recording->notes,
		.live = wanted->is_live,
		.offline = wanted->is_live,
		.hostname = meta->hostname,
		.kernel_release = meta->os_release,
		.started_realtime_ns = meta->clock.wall_ns,
		.ended_realtime_ns = wanted->is_live ? 0 : reader_modified_ns(recording->reader),
		.monotonic_times = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC,
		.recording_id = meta_number(meta, FACT_RECORDING_ID),
		.boot_id = meta_number(meta, FACT_BOOT_ID),
		.names = carries_names(meta) ? meta : NULL,
		.is_finished = reader_can_rewind(recording->reader) &&
			       !reader_is_partial(recording->reader),
	};
	return binary_set_new(&options, &recording->binaries);
}

static struct sonde_error *open_reader(struct recording *recording,
				       const struct recording_options *options)
{
	CLEANUP(closep) int fd = -1;
	const char *name = options->path;

	if (options->fd <= 0)
		TRY(file_open_input(options->path, &fd, &name));
	else if ((fd = fcntl(options->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_os(errno, "cannot read %s", name);
	if (pack_recognise(fd)) {
		CLEANUP(closep) int pack_fd = take_fd(&fd);

		TRY_WRAP(pack_read(pack_fd, recording->notes, &fd, &recording->unpacked), "%s",
			 name);
	}
	return reader_open_fd(take_fd(&fd), name, recording->notes, &recording->reader);
}

struct sonde_error *recording_open(const struct recording_options *options,
				   struct recording **result)
{
	CLEANUP(recording_closep) struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_no_memory();
	recording->notes = options->notes;
	TRY(open_reader(recording, options));
	recording->meta = reader_meta(recording->reader);
	TRY(ordered_reader_new(recording->reader, options->jobs, &recording->ordered));
	if (!recording->meta->events.count)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s describes no event after its header, which ends at offset %d",
				 reader_name(recording->reader), PERFDATA_PIPE_HEADER_BYTES);
	TRY(open_binaries(recording, options));
	TRY(replay_new(recording->meta, recording->binaries, &recording->replay));
	*result = TAKE(recording);
	return NULL;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	replay_free(recording->replay);
	if (recording->binaries)
		binary_set_free(recording->binaries);
	if (recording->store)
		store_close(recording->store);
	file_set_free(&recording->unpacked);
	ordered_reader_free(recording->ordered);
	reader_close(recording->reader);
	free(recording);
}

static struct sonde_error *apply(struct recording *recording, const struct record *record,
				 uint64_t time_ns)
{
	struct moment moment = { .time_ns = time_ns, .position = recording->delivered++ };

	TRY_WRAP(replay_apply(recording->replay, record, moment), "%s",
		 reader_name(recording->reader));
	return NULL;
}

struct sonde_error *recording_next(struct recording *recording, struct record *record)
{
	uint64_t time_ns;

	/* The names of JIT code may come long after its samples. */
	if (unlikely(!recording->delivered) && carries_names(recording->meta))
		reader_read_facts_ahead(recording->reader);
	TRY(ordered_reader_next(recording->ordered, record, &time_ns));
	return record->bytes ? apply(recording, record, time_ns) : NULL;
}

struct sonde_error *recording_next_arrived(struct recording *recording, struct record *record)
{
	uint64_t time_ns;

	TRY(ordered_reader_next_arrived(recording->ordered, record, &time_ns));
	return record->bytes ? apply(recording, record, time_ns) : NULL;
}

struct sonde_error *recording_next_sample(struct recording *recording, struct sample *sample,
					  bool *found)
{
	struct record record;

	do
		TRY(recording_next(recording, &record));
	while (record.bytes && record.type != PERF_RECORD_SAMPLE);
	*found = record.bytes;
	if (*found)
		TRY_WRAP(record_decode_sample(recording->meta, &record, sample), "%s",
			 reader_name(recording->reader));
	return NULL;
}

/* Looks at the start of a file or a pipe, and leaves it there to be read. */
static ssize_t peek(int fd, char *bytes, size_t size_bytes)
{
	ssize_t got = pread(fd, bytes, size_bytes, 0);
	int copy[2];

	if (got >= 0 || errno != ESPIPE || pipe2(copy, O_CLOEXEC) < 0)
		return got;
	got = tee(fd, copy[1], size_bytes, 0);
	if (got > 0)
		got = read(copy[0], bytes, got);
	close(copy[0]);
	close(copy[1]);
	return got;
}

bool recording_recognise(int fd)
{
	char start[8];
	ssize_t got = peek(fd, start, sizeof(start));

	if (got <= 0)
		return got < 0 && errno == EISDIR;
	return memcmp(start, "PERFILE2", got) == 0 || memcmp(start, "2ELIFREP", got) == 0 ||
	       memcmp(start, "PERFFILE", got) == 0 || pack_recognise(fd);
}
