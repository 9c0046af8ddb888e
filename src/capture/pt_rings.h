/* Intel PT into a ring on each CPU, which is overwritten until a snapshot of it is taken. */
#pragma once

#include "capture/sampler.h"
#include "perfdata/intel_pt.h"

/* Says why this machine cannot trace, if it cannot. */
MUST_CHECK struct sonde_error *pt_check_machine(const struct machine *machine);

/* Fills the empty @events: the sideband, and the trace at the finest timing there is. */
MUST_CHECK struct sonde_error *pt_choose_events(const struct machine *machine,
						const struct scope *scope, bool with_kernel,
						struct notes *notes, struct event_list *events);

/* A zeroed one can be closed. */
struct pt_rings {
	const struct sampler *sampler;
	size_t size_bytes;
	struct intel_pt_setup setup;
	/* By CPU. */
	VEC(const uint8_t *) bytes;
};

/*
 * For a @sampler of those events, which is not enabled yet. With a @size_bytes of 0 the rings are
 * as large as may be locked, up to a default. Appends the record that describes the trace.
 */
MUST_CHECK struct sonde_error *pt_rings_open(struct pt_rings *rings, const struct sampler *sampler,
					     const struct machine *machine, size_t size_bytes,
					     struct buffer *records);
void pt_rings_close(struct pt_rings *rings);

/* Now, on the trace's clock. 0 if it has none. */
uint64_t pt_rings_time_ns(const struct pt_rings *rings);

/* Stops the trace and appends what the rings hold. With @resume, it then goes on. */
MUST_CHECK struct sonde_error *pt_rings_snapshot(const struct pt_rings *rings, bool resume,
						 struct buffer *records);
