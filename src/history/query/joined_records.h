/*
 * Rewrites the records of many files as those of one recording: with one list of events, one
 * numbering of tokens, and times on the wall clock. The IDs of threads and cgroups and all
 * addresses stay as they were, and so still mean something only within their own file.
 */
#pragma once

#include "history/query/extract.h"

/* Set @meta, and leave the rest zeroed. */
struct record_joiner {
	/* Of the recording that is made. */
	struct meta *meta;
	/* Numbers the tokens by their definitions. */
	struct intern_table frames;
	struct buffer record;
};

/* What the numbers of one file have become. A zeroed one can be freed. */
struct renumbering {
	u32_vec events;
	struct index_map tokens;
};

/* Adds those of the file's events that are new. The first file describes the machine too. */
MUST_CHECK struct sonde_error *record_joiner_describe(struct record_joiner *joiner,
						      const struct meta *file);

/* For a file that has been described. Appends records that define the tokens which are new. */
MUST_CHECK struct sonde_error *record_joiner_admit(struct record_joiner *joiner,
						   const struct extract *extract,
						   struct renumbering *numbers,
						   struct buffer *definitions);

/* @joined is valid until the next call. */
MUST_CHECK struct sonde_error *record_joiner_rewrite(struct record_joiner *joiner,
						     const struct extract *extract,
						     const struct renumbering *numbers,
						     const struct record *own,
						     struct record *joined);

void record_joiner_free(struct record_joiner *joiner);
void renumbering_free(struct renumbering *numbers);
