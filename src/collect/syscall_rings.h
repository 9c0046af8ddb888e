/*
 * The tracepoints of system calls, read from rings of their own and put in time order. Each field
 * of a sample costs every call some hundred instructions, so these have as few as will do.
 */
#pragma once

#include "capture/capture.h"
#include "capture/sampler.h"
#include "perfdata/order.h"
#include "perfdata/trace_format.h"

/* A zeroed one can be closed. It must not move. */
struct syscall_rings {
	/* The entry and then the exit, with their formats. */
	struct meta meta;

	struct event_list events;
	struct sampler sampler;
	struct order *order;
	/* What the payload says in place of the sample's own fields. */
	struct trace_field event_field, thread_field;
	struct index_map process_of_thread;
	uint64_t samples, reported_lost, hits;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

/* They follow the same tasks as the first event of @options, which has @cpu_count rings. */
MUST_CHECK struct sonde_error *syscall_rings_open(struct syscall_rings *rings,
						  const struct capture_options *options,
						  size_t cpu_count);
void syscall_rings_close(struct syscall_rings *rings);

/* How often they must be drained. */
int syscall_rings_round_ms(const struct syscall_rings *rings);

MUST_CHECK struct sonde_error *syscall_rings_drain(struct syscall_rings *rings);

/* Stops the events and drains them for the last time. */
MUST_CHECK struct sonde_error *syscall_rings_finish(struct syscall_rings *rings);

/* Yields the next record that is ready, or one with no bytes. If it is a sample, so is @sample. */
MUST_CHECK struct sonde_error *syscall_rings_next(struct syscall_rings *rings,
						  struct record *record, struct sample *sample);

/* Once they have finished: how many records went missing. */
uint64_t syscall_rings_lost(const struct syscall_rings *rings);
