/* One file of a folder of continuous profiles, open for reading. */
#pragma once

#include <sys/types.h>

#include "history/job_facts.h"
#include "perfdata/file/reader.h"

/* A zeroed one can be closed. An open one must not move. */
struct minute {
	struct reader *reader;
	/* It gains facts as records are read. */
	const struct meta *meta;
	/* From the start, these have the facts that are not compressed, apart from names. */
	struct meta outline;
	struct job_facts jobs;
	/* The wall clock, less that of its records. */
	uint64_t clock_offset_ns;
	uid_t owner;
	/* As layout_file_is_finished() and layout_file_is_growing() said. */
	bool is_finished, is_growing;
	/* The reader's, which minute_damage() speaks for. */
	struct notes notes;
};

/* Refuses a recording of a kind that the exporter does not write. */
MUST_CHECK struct sonde_error *minute_open(struct minute *minute, const char *path);
void minute_close(struct minute *minute);

/* What the reader has found wrong so far, or null. To be unfinished is no damage. */
const char *minute_damage(const struct minute *minute);
