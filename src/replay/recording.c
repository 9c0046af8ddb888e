#include "replay/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "binary/binary.h"
#include "perfdata/file/ordered_reader.h"
#include "replay/folder_input.h"
#include "store/pack.h"
#include "store/store.h"

static bool carries_names(const struct meta *meta)
{
	return equal_string(meta_fact(meta, FACT_NAMES_VERSION) ?: "", NAMES_VERSION);
}

static void open_store(struct recording *recording)
{
	notes_demote(recording->notes, store_open(NULL, 0, &recording->store));
	if (recording->store)
		store_borrow(recording->store, &recording->unpacked);
}

static struct sonde_error *open_binaries(struct recording *recording,
					 const struct recording_options *wanted)
{
	const struct meta *meta = recording->meta;
	const struct perf_event_attr *attr = &meta->events.items[0].attr;

	open_store(recording);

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
		.simpleperf = meta->is_from_simpleperf || meta->kallsyms ? meta : NULL,
		.is_imported = meta_fact(meta, FACT_IMPORTED),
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
	struct stat status;

	if (options->fd <= 0)
		TRY(file_open_input(options->path, &fd, &name));
	else if ((fd = fcntl(options->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_os(errno, "cannot read %s", name);
	if (fstat(fd, &status) < 0)
		return error_os(errno, "cannot read %s", name);
	recording->owner = status.st_uid;
	if (pack_recognise(fd)) {
		CLEANUP(closep) int pack_fd = take_fd(&fd);

		TRY_WRAP(pack_read(pack_fd, recording->notes, &fd, &recording->unpacked), "%s",
			 name);
	}
	return reader_open_fd(take_fd(&fd), name, recording->notes, &recording->reader);
}

/* Only a file that lists its jobs can say beforehand that it lacks the chosen ones. */
static struct sonde_error *check_jobs(struct recording *recording, const struct job_choice *choice)
{
	CLEANUP(meta_free) struct meta outline = { 0 };
	CLEANUP(job_facts_free) struct job_facts jobs = { 0 };
	CLEANUP(intern_table_free) struct intern_table list = { 0 };
	const char *host = recording->meta->hostname;

	if (!job_choice_is_active(choice) || !reader_can_rewind(recording->reader))
		return NULL;
	TRY(reader_peek_facts(recording->reader, &outline));
	TRY(job_facts_read(&jobs, &outline));
	if (job_choice_may_accept(choice, host, &jobs) ||
	    (!jobs.jobs.count && !choice->ids.count && !choice->pods.count &&
	     choice->cgroups.count))
		return NULL;
	TRY(job_list_add(&list, host, &jobs));
	return job_choice_refuse(choice, reader_name(recording->reader), &list);
}

static struct sonde_error *open_file(struct recording *recording,
				     const struct recording_options *options)
{
	TRY(open_reader(recording, options));
	recording->meta = reader_meta(recording->reader);
	TRY(ordered_reader_new(recording->reader, options->jobs, &recording->ordered));
	if (!recording->meta->events.count)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s describes no event after its header, which ends at offset %d",
				 reader_name(recording->reader), PERFDATA_PIPE_HEADER_BYTES);
	TRY(reader_join_siblings(recording->reader));
	if (options->filter)
		TRY(check_jobs(recording, &options->filter->jobs));
	TRY(open_binaries(recording, options));
	return replay_new(recording->meta, recording->binaries, &recording->replay);
}

static struct sonde_error *open_folder(struct recording *recording,
				       const struct recording_options *options)
{
	static const struct sample_filter everything;
	CLEANUP(vec_free) string_vec paths = { 0 };
	struct sample_filter *filter = options->filter;

	TRY(vec_push(&paths, options->path));
	TRY(vec_append(&paths, options->more_paths, options->more_path_count));
	open_store(recording);

	struct folder_options wanted = {
		&paths,
		filter ?: &everything,
		{ options->symfs, options->vmlinux, recording->store, recording->notes },
		options->jobs,
	};

	TRY(folder_input_open(&wanted, &recording->folder));

	const struct folder_summary *summary = folder_input_summary(recording->folder);

	recording->reader = summary->reader;
	recording->meta = reader_meta(summary->reader);
	recording->binaries = summary->binaries;
	recording->replay = summary->replay;
	recording->owner = summary->owner;
	if (filter) {
		filter_forget_time(filter);
		filter->start_ns = summary->range.start_ns;
		filter->end_ns = summary->range.end_ns == UINT64_MAX ? 0 : summary->range.end_ns;
	}
	return ordered_reader_new(recording->reader, 1, &recording->ordered);
}

static bool names_folders(const struct recording_options *options)
{
	struct stat status;

	if (options->more_path_count)
		return true;
	if (options->fd > 0 ? fstat(options->fd, &status) < 0 || !S_ISDIR(status.st_mode)
			    : equal_string(options->path, "-"))
		return false;
	return folders_recognise(options->path);
}

struct sonde_error *recording_open(const struct recording_options *options,
				   struct recording **result)
{
	CLEANUP(recording_closep) struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_no_memory();
	recording->notes = options->notes;
	TRY((names_folders(options) ? open_folder : open_file)(recording, options));
	*result = TAKE(recording);
	return NULL;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	ordered_reader_free(recording->ordered);
	if (recording->folder) {
		folder_input_close(recording->folder);
	} else {
		replay_free(recording->replay);
		binary_set_free(recording->binaries);
		reader_close(recording->reader);
	}
	if (recording->store)
		store_close(recording->store);
	file_set_free(&recording->unpacked);
	free(recording);
}

static struct sonde_error *feed_tap(const struct recording *recording, const struct record *record)
{
	return unlikely(recording->tap.take) ? recording->tap.take(recording->tap.context, record)
					     : NULL;
}

struct sonde_error *recording_apply(struct recording *recording, const struct record *record,
				    uint64_t time_ns)
{
	struct moment moment = { .time_ns = time_ns, .position = recording->delivered++ };

	TRY_WRAP(replay_apply(recording->replay, record, moment), "%s",
		 reader_name(recording->reader));
	return feed_tap(recording, record);
}

static struct sonde_error *next_from_folder(struct recording *recording, struct record *record)
{
	struct sonde_error *error = folder_input_next(recording->folder, record);

	recording->replay = folder_input_source(recording->folder).replay;
	return error || !record->bytes ? error : feed_tap(recording, record);
}

struct sonde_error *recording_next(struct recording *recording, struct record *record)
{
	uint64_t time_ns;

	if (recording->folder)
		return next_from_folder(recording, record);
	/* The names of JIT code may come long after its samples. */
	if (unlikely(!recording->delivered) && carries_names(recording->meta))
		reader_read_facts_ahead(recording->reader);
	TRY(ordered_reader_next(recording->ordered, record, &time_ns));
	return record->bytes ? recording_apply(recording, record, time_ns) : NULL;
}

struct sonde_error *recording_next_arrived(struct recording *recording, struct record *record)
{
	uint64_t time_ns;

	TRY(ordered_reader_next_arrived(recording->ordered, record, &time_ns));
	return record->bytes ? recording_apply(recording, record, time_ns) : NULL;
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
