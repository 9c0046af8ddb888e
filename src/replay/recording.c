#include "replay/recording.h"

#include <time.h>

#include "base/file.h"
#include "binary/binary.h"
#include "binary/store.h"
#include "pack/pack.h"
#include "perfdata/order.h"
#include "perfdata/reader.h"

static struct sonde_error *queue_one(struct recording *recording, struct record *record)
{
	TRY(reader_next(recording->reader, record));
	if (record->bytes) {
		TRY_WRAP(order_push(recording->order, record), "%s",
			 reader_name(recording->reader));
		return NULL;
	}
	order_finish(recording->order);
	recording->exhausted = true;
	return NULL;
}

/* In pipe mode the description of a recording is its first records, as are sonde's facts. */
static struct sonde_error *read_description(struct recording *recording)
{
	struct record record;

	do
		TRY(queue_one(recording, &record));
	while (record.bytes && record.type >= RECORD_FIRST_USER_TYPE &&
	       record.type != RECORD_FINISHED_ROUND && record.type != RECORD_AUXTRACE);
	if (!recording->meta->events.count)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s describes no event after its header, which ends at offset %d",
				 reader_name(recording->reader), PERFDATA_PIPE_HEADER_BYTES);
	return NULL;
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
	};
	return binary_set_new(&options, &recording->binaries);
}

static struct sonde_error *open_reader(struct recording *recording, const char *path)
{
	CLEANUP(closep) int fd = -1;
	const char *name;

	TRY(file_open_input(path, &fd, &name));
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
	TRY(open_reader(recording, options->path));
	recording->meta = reader_meta(recording->reader);
	TRY(order_new(recording->meta, &recording->order));
	TRY(read_description(recording));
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
	order_free(recording->order);
	reader_close(recording->reader);
	free(recording);
}

static struct sonde_error *deliver(struct recording *recording, struct record *record, bool is_live)
{
	struct moment moment = { .position = recording->delivered++ };

	if (is_live)
		order_finish(recording->order);
	while (!order_pop(recording->order, record, &moment.time_ns)) {
		if (recording->exhausted || (is_live && reader_is_starved(recording->reader))) {
			record->bytes = NULL;
			return NULL;
		}
		TRY(queue_one(recording, record));
		if (is_live)
			order_finish(recording->order);
	}
	TRY_WRAP(replay_apply(recording->replay, record, moment), "%s",
		 reader_name(recording->reader));
	return NULL;
}

struct sonde_error *recording_next(struct recording *recording, struct record *record)
{
	return deliver(recording, record, false);
}

struct sonde_error *recording_next_arrived(struct recording *recording, struct record *record)
{
	return deliver(recording, record, true);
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
