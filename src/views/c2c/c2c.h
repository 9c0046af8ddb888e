/* The cache lines that cores took from each other, and who did what within each. */
#pragma once

#include "views/c2c/sharing.h"

/* Which loads lines are ranked by. */
enum c2c_ranking {
	RANK_ALL,
	RANK_HITM,
	RANK_LOCAL_HITM,
	RANK_REMOTE_HITM,
	RANK_PEER
};

/* What tells a line's rows apart, besides the offset. */
enum c2c_field {
	C2C_BY_PID = 1 << 0,
	C2C_BY_TID = 1 << 1,
	C2C_BY_CODE = 1 << 2,
	C2C_BY_DSO = 1 << 3,
};

struct c2c_options {
	enum c2c_ranking ranking;
	unsigned int fields;
	/* Take lines in pairs, as a CPU that prefetches the neighbour does. */
	bool double_lines;
	bool with_source;
	/* Leave out lines with a smaller share of the ranked loads. */
	double min_percent;
	unsigned int jobs;
	struct sample_filter filter;
};

struct c2c_thread {
	int32_t pid;
	int32_t tid;
	const char *comm;
};

struct c2c_row {
	uint32_t offset;
	struct c2c_counts counts;
	/* Each in ascending order. The last two are empty where the recording does not say. */
	VEC(struct c2c_thread) threads;
	u32_vec cpus;
	u32_vec nodes;

	/* Null for data that has no symbol. */
	const char *variable;
	uint64_t variable_offset;

	/* With C2C_BY_CODE. @file is null where it is not known. */
	uint64_t ip;
	const char *function;
	const char *file;
	uint32_t line;
	/* Also with C2C_BY_DSO. */
	const char *dso;
};

struct c2c_line {
	/* Where processes share memory, as the one with the first row has it. */
	uint64_t address;
	const char *dso;
	/* The loads that it is ranked by. */
	uint64_t contended;
	struct c2c_counts counts;
	struct line_sharing sharing;
	size_t thread_count;
	/* In order of offset. */
	VEC(struct c2c_row) rows;
};

struct c2c {
	const struct c2c_options *options;
	uint32_t line_bytes;
	/* Of all loads and stores that have an address and pass the filter. */
	struct c2c_counts total;
	uint64_t contended;
	uint64_t other_operations;
	uint64_t without_address;

	/* Most contended first. */
	VEC(struct c2c_line) lines;
	/* Those below the options' share. */
	size_t omitted_lines;

	struct quality quality;
	struct memory_samples samples;
	struct intern_table names;
};

/*
 * Reads all of a freshly opened recording. It and @options must outlive @c2c, which starts zeroed.
 */
MUST_CHECK struct sonde_error *c2c_build(struct recording *recording,
					 const struct c2c_options *options, struct c2c *c2c);
void c2c_free(struct c2c *c2c);
