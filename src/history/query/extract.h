/*
 * The part of one file that a query needs: the chosen samples, and the records that describe their
 * processes. The records are as the file has them. Files can be read on several threads at once.
 */
#pragma once

#include "history/query/inventory.h"

struct extract_entry {
	/* On the file's own clock. */
	uint64_t time_ns;
	size_t offset;
	/* For a sample, and for the record that names a cgroup. */
	uint64_t cgroup_id;
};

/* A zeroed one can be freed. One that has been read must not move. */
struct extract {
	struct minute minute;
	/* In time order. */
	VEC(struct extract_entry) entries;
	/* The definitions of tokens, which hold at all times. */
	VEC(struct extract_entry) definitions;
	/* The processes that have samples, and those that they came from. */
	struct index_map processes;
	/* The chosen samples, as a part of all in the range. */
	double share;
	/* Why the file could not be read to its end, or null. What came before is kept. */
	struct sonde_error *damage;
	struct buffer bytes;
};

/* It fails only for lack of memory. */
MUST_CHECK struct sonde_error *extract_read(struct extract *extract,
					    const struct inventory *inventory,
					    const struct inventory_file *file,
					    const struct job_choice *jobs);
void extract_free(struct extract *extract);

static inline struct record extract_record(const struct extract *extract,
					   const struct extract_entry *entry)
{
	return record_from_header((const void *)(extract->bytes.bytes.items + entry->offset));
}
