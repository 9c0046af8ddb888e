/*
 * Noticing when threads come to given instructions, by the CPU's breakpoints or by uprobes. Both
 * are perf events, so no thread is stopped and no probe outlives sonde. A probe is inherited by new
 * threads and children, until they call exec.
 */
#pragma once

#include "capture/probe_hit.h"
#include "perfdata/calls.h"

struct machine;

struct probe_place {
	pid_t pid;
	uint64_t address;
	/* For a uprobe, the same instruction in its file. */
	int fd;
	uint64_t offset;
};

struct probes;

/* PROBE_AUTO is uprobes where they are allowed. */
MUST_CHECK struct sonde_error *probes_new(const struct machine *machine, enum probe_method method,
					  struct probes **probes);
void probes_free(struct probes *probes);
DEFINE_CLEANUP(struct probes, probes_free)

enum probe_method probes_method(const struct probes *probes);
const struct arch *probes_arch(const struct probes *probes);

/* How many more probes a thread can have. */
unsigned int probes_room(const struct probes *probes);

/* What a hit adds to the time of its thread, as measured on the calling one. */
uint64_t probes_cost_ns(const struct probes *probes);

/* On all threads of the process. The code is SONDE_ERROR_LIMIT if it has no breakpoint left. */
MUST_CHECK struct sonde_error *probes_add(struct probes *probes, const struct probe_place *place,
					  uint32_t tag);

/* Takes away a breakpoint that probes_add() has set, also from those that have inherited it. */
void probes_remove(struct probes *probes, pid_t pid, uint64_t address);

/* Switches those whose tag has any bit of @mask. A uprobe may still have hits, and costs time. */
void probes_switch(struct probes *probes, uint32_t mask, bool on);

/* Closes the events that no thread has any more. */
void probes_tidy(struct probes *probes);

/* Appends the hits that are new, in no order, and adds to @lost those that found no room. */
MUST_CHECK struct sonde_error *probes_read(struct probes *probes, probe_hit_vec *hits,
					   uint64_t *lost);
