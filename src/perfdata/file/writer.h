/*
 * Writes perf.data. A file's header gives a data size of 0 until the writer finishes, so whatever
 * was flushed before a crash or a full disk is readable, and known to be partial.
 */
#pragma once

#include "perfdata/meta.h"

/* Among the first facts of a file that has others inside its compressed records. */
#define FACT_COMPRESSED_FACTS "compressed_facts"

struct writer_options {
	/* Borrowed. In file mode it is an empty file; in pipe mode it need not be seekable. */
	int fd;
	/* For messages. */
	const char *name;
	bool pipe_mode;
	/* zstd's, or 0 for no compression. */
	int compression_level;
	/* Compress in little memory, whatever the level. */
	bool is_frugal;
};

struct writer;

/* Writes the events and facts of @meta, which must outlive the writer and may gain binaries. */
MUST_CHECK struct sonde_error *writer_new(const struct writer_options *options,
					  const struct meta *meta, struct writer **writer);
void writer_free(struct writer *writer);
DEFINE_CLEANUP(struct writer, writer_free)

/* Takes one whole record in the host's byte order, with any payload that follows it. */
MUST_CHECK struct sonde_error *writer_add(struct writer *writer, const void *record,
					  size_t size_bytes);

/* The same, but even a fact is compressed. The file must have FACT_COMPRESSED_FACTS. */
MUST_CHECK struct sonde_error *writer_add_compressed(struct writer *writer, const void *record,
						     size_t size_bytes);

/* Says that no later record is older than those before the previous such call. */
MUST_CHECK struct sonde_error *writer_end_round(struct writer *writer);

/* Hands all that was added to the kernel. */
MUST_CHECK struct sonde_error *writer_flush(struct writer *writer);

/* Writes the rest of the header. */
MUST_CHECK struct sonde_error *writer_finish(struct writer *writer);

uint64_t writer_size_bytes(const struct writer *writer);
