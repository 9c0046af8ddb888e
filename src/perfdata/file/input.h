/*
 * Opens a perf.data and finds where its records lie: in one mapped file, in the several of a folder
 * from `perf record --threads`, or still to come down a pipe.
 */
#pragma once

#include "base/mapped_file.h"
#include "base/notes.h"
#include "perfdata/meta.h"

struct perfdata_file {
	struct mapped_file mapping;
	struct cursor records;
};

struct perfdata_input {
	/* For messages. Borrowed. */
	const char *name;
	int fd;
	/* Since the epoch. */
	uint64_t modified_ns;
	/* None for a stream, whose records are read from @fd, where its header has ended. */
	VEC(struct perfdata_file) files;
	uint64_t total_bytes;
	bool stream_swaps;
	/* The header shows that records are missing. */
	bool is_partial;
};

/* The caller has set the name and the descriptor. A header in file mode is read into @meta. */
MUST_CHECK struct sonde_error *perfdata_input_open(struct perfdata_input *input, struct meta *meta,
						   struct notes *notes);
void perfdata_input_close(struct perfdata_input *input);

static inline bool perfdata_input_is_stream(const struct perfdata_input *input)
{
	return !input->files.count;
}

/* Lets these bytes of a mapped file take no memory until they are read again. */
void perfdata_input_release(const struct perfdata_input *input, const void *bytes,
			    size_t size_bytes);

/* Whether a mapped file has shrunk under its reader. */
bool perfdata_input_was_cut(const struct perfdata_input *input);

/* Warns that the recording is partial, for the cause in @format. */
PRINTF_LIKE(3, 4)
void perfdata_input_warn_partial(const struct perfdata_input *input, struct notes *notes,
				 const char *format, ...);
