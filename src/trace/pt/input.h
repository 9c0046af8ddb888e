/*
 * The Intel PT trace in a recording, cut at its synchronisation points (PSB packets). Nothing is
 * carried across one, so the chunks between them can be decoded in any order.
 */
#pragma once

#include "perfdata/intel_pt.h"
#include "replay/recording.h"
#include "trace/pt/schedule.h"

/* What lies between a chunk and the next of its stream. */
enum chunk_end {
	CHUNK_CONTINUES,
	/* The recorder did not empty the buffer in time. */
	CHUNK_BEFORE_LOSS,
	/* What came next was overwritten before a snapshot, or there is no more. */
	CHUNK_BEFORE_PAUSE,
};

struct pt_chunk {
	/* Empty for one that only stands for a gap at the start of its stream. */
	const uint8_t *bytes;
	size_t size_bytes;
	uint64_t start_ns;
	/* Where the CPU was at the start, or 0 if it was not being traced. */
	uint64_t start_ip;
	/* The top byte of the time-stamp counter, which packets leave out. */
	uint64_t tsc_epoch;
	enum chunk_end end;
};

/* What one buffer received. */
struct pt_stream {
	/* It belongs to a CPU or, with NO_CPU, to a thread. */
	uint32_t cpu;
	int32_t tid;
	schedule_vec schedule;
	VEC(struct pt_chunk) chunks;

	/* As recorded. */
	VEC(struct aux_record) pieces;
	/* The offsets at which the kernel has said that something is missing. */
	u64_vec losses;
};

/* A zeroed one is empty and ready. */
struct pt_input {
	const struct recording *recording;
	struct intel_pt_setup setup;
	/* The event's. */
	uint64_t config;
	/* Otherwise every time is 0. */
	bool has_times;
	VEC(struct pt_stream) streams;

	struct index_map stream_of_owner;
	struct index_map pid_of_tid;
	bool has_setup;
	bool has_switches;
	struct arena arena;
};

/* Reads and replays all of a freshly opened @recording, which must outlive @input. */
MUST_CHECK struct sonde_error *pt_input_read(struct pt_input *input, struct recording *recording);
void pt_input_free(struct pt_input *input);

/* Whose trace @stream holds, as for schedule_find(). Its ids are NO_PID if nothing tells. */
struct time_slice pt_input_thread(const struct pt_input *input, const struct pt_stream *stream,
				  uint64_t time_ns, bool starts);
