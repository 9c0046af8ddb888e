/* Making records: those that the kernel would have written, and the recorder's own. */
#pragma once

#include "base/buffer.h"
#include "perfdata/frame.h"
#include "perfdata/record.h"

/* Starts a record in @out, and returns its offset for build_end(). */
size_t build_begin(struct buffer *out, uint32_t type, uint16_t misc);

/* Pads the record to whole words and states its size, which must fit in 16 bits. */
void build_end(struct buffer *out, size_t begin);

static inline void build_u32(struct buffer *out, uint32_t value)
{
	buffer_append(out, &value, sizeof(value));
}

static inline void build_u64(struct buffer *out, uint64_t value)
{
	buffer_append(out, &value, sizeof(value));
}

/* Where records in the kernel's style go, and the event that they pass for coming from. */
struct builder {
	/* Holds whole records only. */
	struct buffer *out;
	const struct perf_event_attr *attr;
	uint64_t id;
	/* 0 for what was so before the recording began. */
	uint64_t time_ns;
	uint32_t cpu;
};

/* As build_end(), after the fields that sample_id_all puts behind each record. */
void build_end_with_origin(const struct builder *builder, size_t begin, int32_t pid, int32_t tid);

void build_comm(const struct builder *builder, const struct comm_record *comm);

/* For a thread that was already there, so it does not hand on its parent's mappings. */
void build_fork(const struct builder *builder, const struct task_record *task);

void build_mmap(const struct builder *builder, const struct mmap_record *mmap);

/* Gives an aligned PERF_RECORD_MMAP2 the build ID of @mmap, or else its inode's generation. */
void build_set_identity(void *mmap2_record, const struct mmap_record *mmap);

/* Appends a copy of a PERF_RECORD_MMAP2 that has the path and the offset of @mmap. */
void build_moved_mmap(struct buffer *out, const struct record *mmap2,
		      const struct mmap_record *mmap);

void build_cgroup(const struct builder *builder, uint64_t id, const char *path);

void build_lost(const struct builder *builder, uint64_t count);

void build_switch_in(const struct builder *builder, int32_t pid, int32_t tid);

struct kernel_symbol {
	uint64_t start;
	uint32_t size_bytes;
	uint16_t type, flags;
	const char *name;
};

void build_kernel_symbol(const struct builder *builder, const struct kernel_symbol *symbol);
void build_frame_definition(const struct builder *builder, const struct frame_definition *frame);

/* The only fields that build_sample() can write. */
#define BUILD_SAMPLE_FIELDS                                                                       \
	((uint64_t)PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |         \
	 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Its time and its id are the builder's. */
void build_sample(const struct builder *builder, const struct sample *sample);

void build_round_end(struct buffer *out);
void build_fact(struct buffer *out, const char *key, const char *value);
void build_number_fact(struct buffer *out, const char *key, uint64_t value);
