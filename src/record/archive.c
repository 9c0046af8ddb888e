#include "record/archive.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "history/time_facts.h"
#include "perfdata/cpu_time.h"
#include "perfdata/file/writer.h"
#include "perfdata/framing.h"
#include "perfdata/managed.h"

/* As much of a profile as is lost if sonde is killed. */
#define HOLD_NS (5 * NS_PER_SECOND)
/* Times are rounded down to this, as the rest is noise that would not compress. */
#define TIME_STEP_NS (UINT64_C(1) << 20)
#define FILE_NS (LAYOUT_FILE_SECONDS * NS_PER_SECOND)
/* The wall clock has been set, or the machine has slept. */
#define CLOCK_STEP_NS NS_PER_SECOND

enum {
	MAX_HELD_BYTES = 2 << 20,
	/* So much of a disk is left to the jobs: a share of it, but no more than a size. */
	RESERVE_DIVISOR = 20,
	MAX_RESERVE_BYTES = 1 << 30,
};

struct archive {
	struct flight_options options;
	struct archive_owner *owner;
	/* That of the options, with the clocks of the current file. */
	struct meta meta;
	uint64_t now_ns, flush_ns;
	/* When the last file ended, or else when sampling began. */
	uint64_t idle_since_ns;
	/* Of the last flush that lost nothing. */
	uint64_t saved_ns;
	/* The kernel's latest word on why samples are missing, and when that was. */
	enum unsampled_frame reason;
	uint64_t reason_ns;

	/* When the current file's minute ends. 0 between files. */
	uint64_t end_ns;
	struct excerpt excerpt;
	struct index_map cgroups;
	struct intern_table jobs;
	/* A bit for each enum unsampled_frame that the file has defined. */
	unsigned int defined_reasons;

	/* What is held, in the order in which it is written. */
	struct buffer job_facts, names, records;
	uint64_t held_samples;

	/* The file is made at its first flush. */
	struct buffer path;
	struct sink sink;
	struct writer *writer;
	/* Up to the end of its last flush that succeeded. */
	uint64_t size_bytes;

	struct archive_cgroup cgroup;
	u64_vec chain;
	struct archive_news news;
};

static struct cursor content_of(const struct buffer *records)
{
	return cursor_over(records->bytes.items, records->bytes.count);
}

static uint64_t round_time(uint64_t time_ns)
{
	return time_ns - time_ns % TIME_STEP_NS;
}

static struct builder builder_of(struct archive *archive)
{
	const struct meta_event *event = &archive->meta.events.items[0];

	return (struct builder){ &archive->records, &event->attr,
				 event->ids.count ? event->ids.items[0] : 0,
				 round_time(archive->now_ns) };
}

static uint64_t read_wall_offset_ns(const struct archive *archive)
{
	return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(archive->meta.clock.clock_id);
}

static void begin_minute(struct archive *archive)
{
	struct meta_clock *clock = &archive->meta.clock;

	if (archive->end_ns)
		return;
	clock->clock_ns = round_time(archive->now_ns);
	clock->wall_ns = clock->clock_ns + read_wall_offset_ns(archive);
	archive->end_ns =
		ALIGN_UP(clock->clock_ns + FILE_NS - clock->wall_ns % FILE_NS, TIME_STEP_NS);
}

static bool is_minute_over(const struct archive *archive)
{
	return archive->end_ns && archive->now_ns >= archive->end_ns;
}

static bool has_clock_stepped(const struct archive *archive)
{
	const struct meta_clock *clock = &archive->meta.clock;
	int64_t step_ns =
		(int64_t)(read_wall_offset_ns(archive) - clock->wall_ns + clock->clock_ns);

	return (uint64_t)llabs(step_ns) > CLOCK_STEP_NS;
}

bool archive_advance(struct archive *archive, uint64_t now_ns)
{
	archive->now_ns = MAX(archive->now_ns, now_ns);
	archive->idle_since_ns = archive->idle_since_ns ?: now_ns;
	return archive->now_ns > archive->flush_ns || is_minute_over(archive) ||
	       archive->records.bytes.count >= MAX_HELD_BYTES;
}

static struct sonde_error *describe_cgroup(struct archive *archive, uint64_t id)
{
	struct builder builder = builder_of(archive);
	struct index_map_entry *entry;
	struct record fact;
	bool is_new;

	TRY(index_map_insert(&archive->cgroups, id, &entry, &is_new));
	/* A shortfall may be older than the present. */
	builder.time_ns = 0;
	if (is_new)
		build_cgroup(&builder, id, buffer_string(&archive->cgroup.path));
	for (struct cursor rest = content_of(&archive->cgroup.job_facts);
	     framing_next(&rest, &fact) == FRAMING_WHOLE;) {
		size_t known = archive->jobs.strings.count;
		uint32_t number;

		TRY(intern_bytes(&archive->jobs, (const char *)fact.bytes, fact.size_bytes,
				 &number));
		if (number == known)
			buffer_append(&archive->job_facts, fact.bytes, fact.size_bytes);
	}
	return NULL;
}

static struct sonde_error *admit_cgroup(struct archive *archive, uint64_t id, bool *is_kept)
{
	struct archive_cgroup *cgroup = &archive->cgroup;

	buffer_clear(&cgroup->path);
	buffer_clear(&cgroup->job_facts);
	TRY(archive->owner->find_cgroup(archive->owner, id, cgroup));
	TRY(buffer_check(&cgroup->path) ?: buffer_check(&cgroup->job_facts));
	*is_kept = cgroup->path.bytes.count;
	if (!*is_kept)
		return NULL;
	begin_minute(archive);
	return describe_cgroup(archive, id);
}

struct sonde_error *archive_begin_sample(struct archive *archive, const struct sample *sample,
					 const struct task *task, const char *leader_name,
					 bool *is_kept)
{
	struct builder builder = builder_of(archive);

	TRY(admit_cgroup(archive, sample->cgroup_id, is_kept));
	if (!*is_kept)
		return NULL;
	archive->owner->count_sample(archive->owner, buffer_string(&archive->cgroup.path), sample);
	return excerpt_add_task(&archive->excerpt, &builder, task, leader_name);
}

void archive_add_mapping(struct archive *archive, int32_t pid, uint64_t address,
			 const struct mapping *mapping, const struct mmap_record *file)
{
	struct builder builder = builder_of(archive);

	excerpt_add_mapping(&archive->excerpt, &builder, pid, address, mapping, file);
}

/* All samples get one id too. Theirs would only tell the CPU a second time. */
static struct sonde_error *add_sample(struct archive *archive, const struct record *record)
{
	struct builder builder = builder_of(archive);
	u64_vec *chain = &archive->chain;
	struct sample sample;

	TRY(record_decode_sample(&archive->meta, record, &sample));
	TRY(vec_resize(chain, sample.call_chain.count));
	for (size_t i = 0; i < chain->count; i++)
		chain->items[i] = words_at(&sample.call_chain, i);
	excerpt_move_stack(&archive->excerpt, sample.origin.pid, &sample.ip, 1);
	excerpt_move_stack(&archive->excerpt, sample.origin.pid, chain->items, chain->count);
	sample.call_chain = (struct words){ (const uint8_t *)chain->items, chain->count };
	build_sample(&builder, &sample);
	archive->held_samples++;
	return NULL;
}

static void note_reason(struct archive *archive, enum unsampled_frame reason)
{
	archive->reason = reason;
	archive->reason_ns = archive->now_ns;
}

static enum unsampled_frame find_reason(const struct archive *archive)
{
	return archive->reason_ns && archive->now_ns - archive->reason_ns < FILE_NS
		       ? archive->reason
		       : UNSAMPLED_MISSED_TICKS;
}

static struct sonde_error *add_shortfall(struct archive *archive,
					 const struct archive_shortfall *shortfall)
{
	enum unsampled_frame reason = find_reason(archive);
	const struct frame_definition *frame = &unsampled_frames[reason];
	uint64_t chain[] = { PERF_CONTEXT_KERNEL, frame->token };
	struct builder builder = builder_of(archive);
	bool is_kept;

	TRY(admit_cgroup(archive, shortfall->cgroup_id, &is_kept));
	if (!is_kept)
		return NULL;
	/* It may be older than records that the file already has. */
	builder.time_ns = 0;
	if (!archive->defined_reasons)
		build_comm(&builder, &(struct comm_record){ NO_PID, NO_PID, UNKNOWN_THREAD_NAME });
	if (!(archive->defined_reasons >> reason & 1))
		build_frame_definition(&builder, frame);
	archive->defined_reasons |= 1U << reason;
	builder.time_ns = MIN(MAX(round_time(shortfall->time_ns), archive->meta.clock.clock_ns),
			      archive->end_ns - TIME_STEP_NS);
	build_sample(&builder,
		     &(struct sample){ .origin = { .pid = NO_PID, .tid = NO_PID },
				       .cpu_mode = PERF_RECORD_MISC_KERNEL,
				       .ip = frame->token,
				       .period = shortfall->missing_ns,
				       .call_chain = { (const uint8_t *)chain, ARRAY_SIZE(chain) },
				       .cgroup_id = shortfall->cgroup_id });
	return NULL;
}

static struct sonde_error *add_shortfalls(struct archive *archive)
{
	CLEANUP(vec_free) archive_shortfall_vec shortfalls = { 0 };

	TRY(archive->owner->find_shortfalls(archive->owner, archive->now_ns, &shortfalls));
	vec_for_each (shortfall, &shortfalls)
		TRY(add_shortfall(archive, shortfall));
	return NULL;
}

static struct sonde_error *add_loss(struct archive *archive, const struct record *record)
{
	struct builder builder = builder_of(archive);
	uint64_t count;

	TRY(record_decode_lost(record, &count));
	begin_minute(archive);
	build_lost(&builder, count);
	note_reason(archive, UNSAMPLED_LOST);
	archive->news.lost_records += count;
	return NULL;
}

struct sonde_error *archive_add(struct archive *archive, const struct record *record)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return add_sample(archive, record);
	case PERF_RECORD_LOST:
		return add_loss(archive, record);
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		note_reason(archive, UNSAMPLED_THROTTLED);
		begin_minute(archive);
		buffer_append(&archive->records, record->bytes, record->size_bytes);
		return NULL;
	case PERF_RECORD_KSYMBOL:
		if (is_token(cursor_u64(&body)))
			buffer_append(&archive->names, record->bytes, record->size_bytes);
		return NULL;
	default:
		return excerpt_follow(&archive->excerpt, record);
	}
}

static struct sonde_error *check_room(const char *folder)
{
	struct statvfs disk;

	if (statvfs(folder, &disk) < 0)
		return NULL;

	uint64_t reserve_bytes =
		MIN((uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_DIVISOR, MAX_RESERVE_BYTES);

	if ((uint64_t)disk.f_bavail * disk.f_frsize >= reserve_bytes)
		return NULL;
	return error_new(SONDE_ERROR_LIMIT,
			 "the disk of %s is full, so samples are dropped until it has room again",
			 folder);
}

static struct sonde_error *name_file(struct archive *archive, struct layout_file file)
{
	uint64_t minute_s = layout_minute_s(file.start_s);
	bool is_taken = true;

	for (int tries = 0; is_taken && tries < LAYOUT_FILE_SECONDS; tries++) {
		struct layout_name name = layout_name_of(&file);

		TRY(sink_rename(&archive->sink, strrchr(name.text, '/') + 1, &is_taken));
		file.start_s = minute_s + (file.start_s + 1) % LAYOUT_FILE_SECONDS;
	}
	return is_taken ? error_os(EEXIST, "cannot create %s", archive->sink.name) : NULL;
}

static struct sonde_error *write_all(struct writer *writer, const struct buffer *records,
				     bool compresses_all)
{
	struct record record;

	for (struct cursor rest = content_of(records);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY((compresses_all ? writer_add_compressed : writer_add)(writer, record.bytes,
									  record.size_bytes));
	return NULL;
}

/* A reader can tell a file's jobs without inflating it. */
static struct sonde_error *write_held(struct archive *archive)
{
	TRY(write_all(archive->writer, &archive->job_facts, false));
	TRY(write_all(archive->writer, &archive->names, true));
	TRY(write_all(archive->writer, &archive->records, true));
	return writer_end_round(archive->writer) ?: writer_flush(archive->writer);
}

static struct sonde_error *write_time(struct archive *archive, const char *key, uint64_t time_ns)
{
	const struct meta_clock *clock = &archive->meta.clock;
	CLEANUP(buffer_free) struct buffer fact = { 0 };

	build_number_fact(&fact, key, time_ns + clock->wall_ns - clock->clock_ns);
	return buffer_check(&fact) ?: write_all(archive->writer, &fact, false);
}

/* It gets its name only once it can be read. */
static struct sonde_error *create_file(struct archive *archive)
{
	const struct archive_owner *owner = archive->owner;
	struct layout_file file = { archive->meta.clock.wall_ns / NS_PER_SECOND, owner->host };
	struct sink *sink = &archive->sink;
	CLEANUP(closep) int hour_fd = -1;

	TRY(layout_create(owner->folder));
	TRY(layout_open_hour(owner->folder, file.start_s, true, &hour_fd));
	buffer_clear(&archive->path);
	layout_path(owner->folder, &file, &archive->path);
	TRY(buffer_check(&archive->path));
	TRY(sink_open_unnamed(sink, buffer_string(&archive->path)));
	layout_file_hold(sink->fd);
	TRY(writer_new(&(struct writer_options){ sink->fd, sink->name, false,
						 archive->options.compression_level,
						 .is_frugal = true },
		       &archive->meta, &archive->writer));
	TRY(write_time(archive, FACT_IDLE_SINCE, archive->idle_since_ns));
	TRY(write_held(archive));
	return name_file(archive, file);
}

static void note_size(struct archive *archive)
{
	uint64_t size_bytes = writer_size_bytes(archive->writer);

	archive->news.written_bytes += size_bytes - archive->size_bytes;
	archive->news.added_room_bytes +=
		layout_room_bytes(size_bytes) - layout_room_bytes(archive->size_bytes);
	archive->size_bytes = size_bytes;
}

/* After a failure, the file ends with the last flush that succeeded. */
static struct sonde_error *write_or_undo(struct archive *archive)
{
	struct sonde_error *error = archive->writer ? write_held(archive) : create_file(archive);

	if (!error)
		return NULL;
	writer_free(TAKE(archive->writer));
	if (archive->size_bytes && ftruncate(archive->sink.fd, (off_t)archive->size_bytes) < 0)
		return error_advise(error, "the file ends inside a record");
	return error;
}

static struct sonde_error *save_held(struct archive *archive)
{
	struct sonde_error *error = check_room(archive->owner->folder) ?: write_or_undo(archive);

	if (error) {
		archive->news.unwritten_samples += archive->held_samples;
		return error;
	}
	archive->news.written_samples += archive->held_samples;
	note_size(archive);
	return NULL;
}

static struct sonde_error *finish_file(struct archive *archive)
{
	TRY(write_time(archive, FACT_MINUTE_END, archive->saved_ns));
	TRY(writer_finish(archive->writer));
	note_size(archive);
	return NULL;
}

static struct sonde_error *end_file(struct archive *archive)
{
	struct sonde_error *error = archive->writer ? finish_file(archive) : NULL;

	if (archive->end_ns)
		archive->idle_since_ns = archive->now_ns;
	writer_free(TAKE(archive->writer));
	sink_close(&archive->sink);
	excerpt_free(&archive->excerpt);
	index_map_free(&archive->cgroups);
	intern_table_free(&archive->jobs);
	archive->end_ns = archive->size_bytes = archive->defined_reasons = 0;
	return error;
}

struct sonde_error *archive_flush(struct archive *archive, const struct buffer *native_names,
				  bool is_last)
{
	struct archive_news *news = &archive->news;

	TRY(add_shortfalls(archive));
	buffer_append(&archive->names, native_names->bytes.items, native_names->bytes.count);
	TRY(jit_names_build(archive->options.jit_names, true, &archive->names));
	TRY(buffer_check(&archive->job_facts)
		    ?: buffer_check(&archive->names)
			       ?: buffer_check(&archive->records));
	if (archive->records.bytes.count || archive->names.bytes.count)
		news->failure = save_held(archive);
	if (!news->failure)
		archive->saved_ns = archive->now_ns;
	buffer_clear(&archive->job_facts);
	buffer_clear(&archive->names);
	buffer_clear(&archive->records);
	archive->held_samples = 0;
	if (is_last || news->failure || is_minute_over(archive) || has_clock_stepped(archive) ||
	    archive->size_bytes >= archive->owner->file_limit_bytes)
		news->failure = error_first(news->failure, end_file(archive));
	archive->flush_ns = archive->now_ns + HOLD_NS;
	archive->owner->report(archive->owner, news);
	*news = (struct archive_news){ 0 };
	return NULL;
}

bool archive_is_between_files(const struct archive *archive)
{
	return !archive->end_ns;
}

struct sonde_error *archive_new(const struct flight_options *options, struct archive **result)
{
	struct archive *archive = malloc(sizeof(*archive));

	if (!archive)
		return error_no_memory();
	*archive = (struct archive){ *options, options->plan.archive, .sink.fd = -1 };
	*result = archive;
	TRY(meta_borrow(&archive->meta, options->meta));
	return meta_add_fact(&archive->meta, FACT_COMPRESSED_FACTS, "1");
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	error_discard(end_file(archive));
	meta_free(&archive->meta);
	buffer_free(&archive->job_facts);
	buffer_free(&archive->names);
	buffer_free(&archive->records);
	buffer_free(&archive->path);
	buffer_free(&archive->cgroup.path);
	buffer_free(&archive->cgroup.job_facts);
	vec_free(&archive->chain);
	free(archive);
}
