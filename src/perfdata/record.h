/*
 * Records, from a ring or a file, and what they mean. Decoding copies nothing: strings and arrays
 * point into the record's own bytes.
 */
#pragma once

#include "perfdata/meta.h"

/* Where a record has no such field. */
#define NO_PID (-1)
#define NO_CPU UINT32_MAX
#define NO_EVENT UINT32_MAX

struct record {
	uint32_t type;
	uint16_t misc;
	/* The recorder's byte order was not the host's. */
	bool swap;
	/* With the header, and with the payload that follows AUXTRACE and TRACING_DATA records. */
	const uint8_t *bytes;
	size_t size_bytes;
	/* In the file; for a compressed record, that of the record which held its end. */
	uint64_t offset;
};

/* A whole record in the host's byte order, as the kernel writes it. */
static inline struct record record_from_header(const struct perf_event_header *header)
{
	return (struct record){ header->type, header->misc, false, (const uint8_t *)header,
				header->size };
}

static inline bool record_is_switch(const struct record *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline bool record_is_from_kernel_mode(const struct record *record)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static inline bool record_time_is_real(uint64_t time_ns)
{
	return time_ns && time_ns != UINT64_MAX;
}

/* What follows the header. */
static inline struct cursor record_body(const struct record *record)
{
	struct cursor body = cursor_over(record->bytes, record->size_bytes);

	body.file_offset = record->offset;
	body.swap = record->swap;
	cursor_bytes(&body, sizeof(struct perf_event_header));
	return body;
}

/* An array of 64-bit words, maybe unaligned or in the other byte order. */
struct words {
	const uint8_t *bytes;
	size_t count;
	bool swap;
};

static inline uint64_t words_at(const struct words *words, size_t index)
{
	uint64_t word;

	memcpy(&word, words->bytes + index * sizeof(word), sizeof(word));
	return unlikely(words->swap) ? bswap_64(word) : word;
}

/* Whose a record is, and when and where it was written. */
struct origin {
	/* An index into the recording's events. */
	uint32_t event;
	uint32_t cpu;
	int32_t pid;
	int32_t tid;
	/* 0 if the record has none. */
	uint64_t time_ns;
	uint64_t id;
};

struct sample_registers {
	/* A PERF_SAMPLE_REGS_ABI_* value. There is a word for each bit in the attribute's mask. */
	uint64_t abi;
	struct words values;
};

/* Fields that the event does not record are zero. */
struct sample {
	struct origin origin;
	/* A PERF_RECORD_MISC_* value: kernel, user, hypervisor or guest. */
	uint8_t cpu_mode;
	uint64_t ip;
	uint64_t address;
	/* The event's fixed period if the sample has none of its own. */
	uint64_t period;
	/* Use sample_counter_count() and sample_counter(). */
	struct words counters;
	struct words call_chain;
	struct cursor raw;
	/* Three words each, newest first. Use sample_branch_count() and sample_branch(). */
	struct words branches;
	struct sample_registers user_registers;
	/* The part of the copy that the kernel really filled, from the stack pointer up. */
	const uint8_t *user_stack;
	size_t user_stack_bytes;
	/* For memory samples, the latency in cycles. */
	uint64_t weight;
	/* A union perf_mem_data_src. */
	uint64_t data_source;
	struct sample_registers interrupt_registers;
	uint64_t physical_address;
	uint64_t cgroup_id;
};

struct sample_branch {
	uint64_t from;
	uint64_t to;
	bool mispredicted;
};

struct sample_counter {
	uint64_t id;
	uint64_t value;
};

static inline size_t sample_branch_count(const struct sample *sample)
{
	return sample->branches.count / 3;
}

struct sample_branch sample_branch(const struct sample *sample, size_t index);

/* The running totals that came with the sample. @read_format is its event's. */
size_t sample_counter_count(const struct sample *sample, uint64_t read_format);
struct sample_counter sample_counter(const struct sample *sample, uint64_t read_format,
				     size_t index);

/* A sample whose id the recording does not list has the event NO_EVENT and nothing else. */
MUST_CHECK struct sonde_error *
record_decode_sample(const struct meta *meta, const struct record *record, struct sample *sample);

/* For any record. Cheaper than decoding a whole sample. */
MUST_CHECK struct sonde_error *
record_decode_origin(const struct meta *meta, const struct record *record, struct origin *origin);

/* Samples that follow each other in a file. */
struct sample_run {
	uint64_t count;
	size_t size_bytes;
	uint64_t oldest_ns, newest_ns;
	bool has_kernel;
};

/* Sums up the samples that @records start with. It stops at any that is unusual or has no time. */
struct sample_run record_skim_samples(const struct meta *meta, const struct cursor *records);

/* PERF_RECORD_MMAP and PERF_RECORD_MMAP2. */
struct mmap_record {
	int32_t pid;
	int32_t tid;
	uint64_t start;
	uint64_t size_bytes;
	uint64_t file_offset;
	const char *path;
	bool in_kernel;
	bool executable;
	bool shared;
	/* The kernel gives either the build ID or the file's identity. */
	struct build_id build_id;
	uint32_t device_major;
	uint32_t device_minor;
	uint64_t inode;
	uint64_t inode_generation;
};

struct comm_record {
	int32_t pid;
	int32_t tid;
	const char *name;
	bool exec;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
	int32_t pid;
	int32_t parent_pid;
	int32_t tid;
	int32_t parent_tid;
	uint64_t time_ns;
};

/* PERF_RECORD_KSYMBOL. */
struct ksymbol_record {
	uint64_t start;
	uint32_t size_bytes;
	uint16_t flags;
	/* The name or, if @start is a token, the fields of its frame. */
	struct cursor rest;
};

struct cgroup_record {
	uint64_t id;
	const char *path;
};

MUST_CHECK struct sonde_error *record_decode_mmap(const struct record *record,
						  struct mmap_record *mmap);
MUST_CHECK struct sonde_error *record_decode_comm(const struct record *record,
						  struct comm_record *comm);
MUST_CHECK struct sonde_error *record_decode_task(const struct record *record,
						  struct task_record *task);
MUST_CHECK struct sonde_error *record_decode_ksymbol(const struct record *record,
						     struct ksymbol_record *symbol);
MUST_CHECK struct sonde_error *record_decode_cgroup(const struct record *record,
						    struct cgroup_record *cgroup);
/* PERF_RECORD_LOST and PERF_RECORD_LOST_SAMPLES. */
MUST_CHECK struct sonde_error *record_decode_lost(const struct record *record, uint64_t *count);

/* False unless @record is one of sonde's facts. The strings point into it. */
bool record_decode_fact(const struct record *record, struct meta_fact *fact);
