/* How perf.data describes an Intel PT trace, and the records that carry it. */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

/* What is needed to read the trace's timing packets, and how it was taken. */
struct intel_pt_setup {
	uint32_t pmu_type;
	/* From the time-stamp counter to the records' clock, as in perf_event_mmap_page. */
	bool has_clock;
	uint16_t time_shift;
	uint32_t time_mult;
	uint64_t time_zero;
	/* The buffers are copies of rings that were being overwritten. */
	bool is_snapshot;
	/* Otherwise each thread has a buffer. */
	bool is_per_cpu;
	/* The counter's rate over the crystal clock's, and over the bus clock's. 0 if unknown. */
	uint32_t crystal_numerator, crystal_denominator;
	uint8_t nominal_ratio;
};

/* The event's config holds the bits of the CPU's own control register. */
enum {
	INTEL_PT_CYC = 1 << 1,
	INTEL_PT_MTC = 1 << 9,
	INTEL_PT_TSC = 1 << 10,
	INTEL_PT_NO_RETURN_COMPRESSION = 1 << 11,
	INTEL_PT_MTC_PERIOD_SHIFT = 14,
	INTEL_PT_MTC_PERIOD = 0xf << INTEL_PT_MTC_PERIOD_SHIFT,
};

/* A RECORD_AUXTRACE. */
struct aux_record {
	/* In the buffer's endless stream. */
	uint64_t offset;
	/* The time-stamp counter when it was copied. */
	uint64_t reference;
	/* Which buffer it is from. That belongs to @cpu or, with NO_CPU, to @tid. */
	uint32_t index;
	int32_t tid;
	uint32_t cpu;
	/* With up to 7 bytes of padding. */
	const uint8_t *bytes;
	size_t size_bytes;
};

/* The event that makes the trace, or null if the recording has none. */
const struct meta_event *intel_pt_find_event(const struct meta *meta);

uint64_t intel_pt_time_ns(const struct intel_pt_setup *setup, uint64_t tsc);

/* From a RECORD_AUXTRACE_INFO. It is an error if that describes another kind of trace. */
MUST_CHECK struct sonde_error *intel_pt_decode_setup(const struct record *record,
						     struct intel_pt_setup *setup);
MUST_CHECK struct sonde_error *aux_decode(const struct record *record, struct aux_record *aux);

/* For a trace that has context switch records beside it. */
void intel_pt_build_setup(struct buffer *out, const struct intel_pt_setup *setup);

/*
 * A record of all that an overwriting ring holds, oldest first, or nothing if it is unused. @ring
 * has the ring's bytes, and in @offset the position at which the CPU would write next.
 */
void aux_build_snapshot(struct buffer *out, const struct aux_record *ring);
