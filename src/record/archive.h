/*
 * A flight into a folder of continuous profiles: a file for each minute in which a job was sampled,
 * with no more than its own samples need. Records are held for some seconds, which compresses them
 * well and lets their names go ahead of them. A failure to write costs those records, and the next
 * ones start a new file.
 */
#pragma once

#include "history/layout.h"
#include "record/excerpt.h"
#include "record/flight.h"

/* Since the last of these. */
struct archive_news {
	uint64_t written_samples, written_bytes;
	/* How much more room the files take: see layout_room_bytes(). */
	uint64_t added_room_bytes;
	/* Records that did not fit in the rings, and samples that could not be written. */
	uint64_t lost_records, unwritten_samples;
	/* Null, or why those were not written. The owner takes it. */
	struct sonde_error *failure;
};

struct archive_cgroup {
	/* Empty if its samples are to be dropped. */
	struct buffer path;
	/* The records of job_fact_build(), for the jobs that it belongs to. */
	struct buffer job_facts;
};

/* CPU time of a cgroup that its samples lack, from the last few seconds before @time_ns. */
struct archive_shortfall {
	uint64_t cgroup_id, time_ns, missing_ns;
};

typedef VEC(struct archive_shortfall) archive_shortfall_vec;

/* An implementation embeds this. The calls come from the recorder's second thread. */
struct archive_owner {
	const char *folder;
	struct layout_host host;
	/* A file that has reached this size ends early. */
	uint64_t file_limit_bytes;

	/* Fills in @cgroup, which is empty, for a sample. */
	struct sonde_error *(*find_cgroup)(struct archive_owner *owner, uint64_t id,
					   struct archive_cgroup *cgroup);
	/* For each sample that is kept, with the path of its cgroup. */
	void (*count_sample)(struct archive_owner *owner, const char *cgroup,
			     const struct sample *sample);
	/* Before each flush, when all samples up to @now_ns have been counted. It appends. */
	struct sonde_error *(*find_shortfalls)(struct archive_owner *owner, uint64_t now_ns,
					       archive_shortfall_vec *shortfalls);
	/* Every few seconds, even if nothing was sampled. */
	void (*report)(struct archive_owner *owner, const struct archive_news *news);
};

struct archive;

/*
 * Of @options, the sink is not used. Samples must have times, call chains and cgroups, and
 * otherwise only BUILD_SAMPLE_FIELDS.
 */
MUST_CHECK struct sonde_error *archive_new(const struct flight_options *options,
					   struct archive **archive);
void archive_free(struct archive *archive);

/* Call it before the records of that time are added, and archive_flush() if it returns true. */
bool archive_advance(struct archive *archive, uint64_t now_ns);

/* Says whether a sample is to be kept. If so, its mappings and then its record must follow. */
MUST_CHECK struct sonde_error *archive_begin_sample(struct archive *archive,
						    const struct sample *sample,
						    const struct task *task,
						    const char *leader_name, bool *is_kept);

/* As excerpt_add_mapping(). */
void archive_add_mapping(struct archive *archive, int32_t pid, uint64_t address,
			 const struct mapping *mapping, const struct mmap_record *file);

/* Takes every record, and keeps few but samples. */
MUST_CHECK struct sonde_error *archive_add(struct archive *archive, const struct record *record);

/* Writes what is held, behind the facts of @native_names and any new names of JIT code. */
MUST_CHECK struct sonde_error *archive_flush(struct archive *archive,
					     const struct buffer *native_names, bool is_last);

/* If so after a flush, the next sample starts a file, which has no names yet. */
bool archive_is_between_files(const struct archive *archive);
