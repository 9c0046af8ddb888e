/*
 * The ordered driver: a recording's samples one by one, in time order and with names. Memory
 * follows the number of distinct addresses, and each of them is named once.
 */
#pragma once

#include "perfdata/interval.h"
#include "replay/labels.h"
#include "replay/namer.h"

/* An address on some stack. It lives as long as the stream. */
struct named_site {
	/* Dense, for tables that the caller keeps. */
	uint32_t index;
	struct site site;
	struct site_names names;
	/* Of the binary. Null if nothing is mapped there. */
	const char *path;
};

/* How far the recorded address is from the start of its symbol. */
static inline uint64_t named_site_offset(const struct named_site *named)
{
	const struct site *site = &named->site;

	return site->symbol ? site->address - site->symbol->start + site->is_return : 0;
}

/* It is valid until the stream's next use. */
struct named_sample {
	struct origin origin;
	/* Its name is never null. */
	struct task task;
	/* As in struct sample. */
	uint8_t cpu_mode;
	uint64_t period;
	uint64_t data_address;
	uint64_t data_source;
	uint64_t weight;
	/* From the leaf outwards. Never empty. A stack that is cut short ends in "[truncated]". */
	const struct named_site *const *sites;
	uint32_t site_count;
	/* Only with keep_branches. Newest first. */
	uint32_t branch_count;
	const struct sample_branch *branches;
	/* One for each of the stream's labels, as in struct label_set. */
	const char *const *labels;
	/* Only with keep_payloads. See replay/payloads.h. */
	const struct cursor *payload;
	/* What the observer gave it. */
	uint64_t tag;
};

/* The time that a wait took. Any other sample is a moment. */
static inline struct interval named_sample_interval(const struct named_sample *sample)
{
	return interval_ending_at(sample->origin.time_ns,
				  frame_is_wait(sample->sites[0]->site.type) ? sample->period : 0);
}

struct sample_stream;

/* For a freshly opened recording. It and @options must outlive the stream. */
MUST_CHECK struct sonde_error *sample_stream_new(struct recording *recording,
						 const struct sample_options *options,
						 struct sample_stream **stream);
void sample_stream_free(struct sample_stream *stream);
DEFINE_CLEANUP(struct sample_stream, sample_stream_free)

/*
 * For a view over time: samples that only the filters on stacks refuse are yielded too, and they
 * alone have no sites. Those of "[not sampled]" are not, as they have no time.
 */
void sample_stream_keep_refused(struct sample_stream *stream);

/* Yields how many labels are kept. */
size_t sample_stream_labels(const struct sample_stream *stream, const struct label_key **keys);

/* A record at the moment when it is the latest that the recording's replay has seen. */
struct sighting {
	const struct record *record;
	/* Null for other records. */
	const struct sample *sample;
	/* For the observer to set. A sample whose names are not wanted is only counted. */
	bool wants_names;
	uint64_t tag;
	/* What it keeps until the samples catch up. The stream reads less far ahead for that. */
	size_t held_bytes;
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
