/*
 * A recording's samples one by one, in time order and with names. Memory follows the number of
 * distinct addresses, and each of them is named once.
 */
#pragma once

#include "analysis/profile.h"

struct site;

struct named_frame {
	/* As in a profile. */
	const char *function;
	const char *file;
	uint32_t line;
};

/* An address on some stack. It lives as long as the stream. */
struct named_site {
	/* Dense, for tables that the caller keeps. */
	uint32_t index;
	/* As recorded, and counted from the start of its symbol. */
	uint64_t address;
	uint64_t symbol_offset;
	/* Of the binary. Null if nothing is mapped there. */
	const char *path;
	/* Null for "[truncated]". */
	const struct site *site;
	/* Innermost first. All but the last are inlined. */
	const struct named_frame *frames;
	uint32_t frame_count;
};

/* It is valid until the stream's next use. */
struct named_sample {
	struct origin origin;
	const char *comm;
	uint64_t period;
	uint64_t data_address;
	uint64_t weight;
	/* From the leaf outwards. Never empty. A stack that is cut short ends in "[truncated]". */
	const struct named_site *const *sites;
	size_t site_count;
	/* Only with keep_branches. Newest first. */
	const struct sample_branch *branches;
	size_t branch_count;
	/* What the observer gave it. */
	uint64_t tag;
};

struct sample_stream;

/* For a freshly opened recording. It and @options must outlive the stream. */
MUST_CHECK struct sonde_error *sample_stream_new(struct recording *recording,
						 const struct profile_options *options,
						 struct sample_stream **stream);
void sample_stream_free(struct sample_stream *stream);
DEFINE_CLEANUP(struct sample_stream, sample_stream_free)

/* A record at the moment when it is the latest that the recording's replay has seen. */
struct sighting {
	const struct record *record;
	/* Null for other records. */
	const struct sample *sample;
	/* For the observer to set. A sample whose names are not wanted is only counted. */
	bool wants_names;
	uint64_t tag;
};

typedef struct sonde_error *record_observer(void *context, struct sighting *sighting);

/* For analyses that need more than names. @observer runs well ahead of sample_stream_next(). */
void sample_stream_observe(struct sample_stream *stream, record_observer *observer, void *context);

/* Yields null at the end. */
MUST_CHECK struct sonde_error *sample_stream_next(struct sample_stream *stream,
						  const struct named_sample **sample);

/* Once the stream has ended. @quality starts zeroed. */
MUST_CHECK struct sonde_error *sample_stream_assess(const struct sample_stream *stream,
						    struct quality *quality);
