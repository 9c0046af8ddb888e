/* An open recording: its reader, its binaries and its replay, tied together. */
#pragma once

#include "replay/replay.h"
#include "store/file_set.h"

struct sample_filter;

struct recording_options {
	/* A recording, a pack, or a folder of continuous profiles. "-" is standard input. */
	const char *path;
	/*
	 * If above 0, what to read in its place. It stays the caller's, and @path is for messages.
	 */
	int fd;
	/* A folder to search for binaries first. May be null. */
	const char *symfs;
	/* The kernel's file, if it is in no usual place. May be null. */
	const char *vmlinux;
	struct notes *notes;
	/* Optional: collects the files that names come from. */
	struct file_set *files_used;
	/* It is being made on this machine, now. */
	bool is_live;
	/* As for parallel_jobs(). */
	unsigned int jobs;
	/* More folders, to be read with the first. */
	const char *const *more_paths;
	size_t more_path_count;
	/*
	 * Optional, and must outlive the recording. Its time and jobs decide what is read of a
	 * folder, and its time is then left as that range, on the recording's clock.
	 */
	struct sample_filter *filter;
};

/* Sees each record that recording_next() yields, beside whoever reads them. */
struct record_tap {
	struct sonde_error *(*take)(void *context, const struct record *record);
	void *context;
};

struct recording {
	/* From a pipe, this fills up as records are read. */
	const struct meta *meta;
	struct reader *reader;
	struct binary_set *binaries;
	/* For a folder, that of the file which the latest record is from. */
	struct replay *replay;
	struct notes *notes;
	struct store *store;
	/* Of its file. */
	uid_t owner;
	/* For a view of its later part: the losses before that, which do not count. */
	struct losses earlier_losses;
	/* Optional. */
	struct record_tap tap;
	/* Null unless it is one: see replay/folder_input.h. It is read as a pipe is. */
	struct folder_input *folder;

	struct file_set unpacked;
	struct ordered_reader *ordered;
	uint64_t delivered;
};

/* Whether @fd starts as a recording or a pack does. Nothing is taken from a pipe. */
bool recording_recognise(int fd);

MUST_CHECK struct sonde_error *recording_open(const struct recording_options *options,
					      struct recording **recording);
void recording_close(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_close)

/*
 * Yields each record in time order, already applied to the replay, so that MOMENT_LATEST is its
 * moment. It is valid until the next call. At the end, record->bytes is null.
 */
MUST_CHECK struct sonde_error *recording_next(struct recording *recording, struct record *record);

/* What recording_next() does with each record, for a driver that reads them in another way. */
MUST_CHECK struct sonde_error *recording_apply(struct recording *recording,
					       const struct record *record, uint64_t time_ns);

/* Goes on to the next sample, which is valid until the next call. At the end, @found is false. */
MUST_CHECK struct sonde_error *recording_next_sample(struct recording *recording,
						     struct sample *sample, bool *found);

/* As recording_next(), for a stream that is in order already. It yields null rather than wait. */
MUST_CHECK struct sonde_error *recording_next_arrived(struct recording *recording,
						      struct record *record);
