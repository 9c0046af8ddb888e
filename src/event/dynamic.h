/*
 * Dynamic tracepoints: kprobes and uprobes that are defined in tracefs for as long as a run lasts.
 *
 * The kernel also offers both as PMUs, whose probes end with their descriptors. But it sets up an
 * inherited one afresh, from the memory and with the rights of the thread that forks, and so makes
 * the workload's fork() fail. Nor do those have arguments to filter by. So a watcher process takes
 * the definitions away if sonde is killed, and if that is killed too, the next sonde does.
 */
#pragma once

#include "base/buffer.h"

/* The probes of one kind. A zeroed one can be closed. */
struct dynamic_probes {
	bool is_open;
	/* tracefs, its file of definitions, and the line to the watcher or -1. */
	struct buffer root;
	int control_fd, watcher_fd;
	/* Each is named by a number. They start at random, as PID namespaces share tracefs. */
	uint32_t first, count;
};

/* Fails unless this user may define them. It does nothing to a set that is open. */
MUST_CHECK struct sonde_error *kprobes_open(struct dynamic_probes *probes);
MUST_CHECK struct sonde_error *uprobes_open(struct dynamic_probes *probes);

/* Call it once their events are closed. */
void dynamic_probes_close(struct dynamic_probes *probes);

/*
 * These yield a tracepoint. @sites has a line for each place that sets it off: a function or an
 * offset in the file @fd, and then its arguments, as tracefs spells them.
 */
MUST_CHECK struct sonde_error *kprobes_define(struct dynamic_probes *probes, bool at_return,
					      const char *sites, uint64_t *id);
MUST_CHECK struct sonde_error *uprobes_define(struct dynamic_probes *probes, int fd,
					      const char *sites, uint64_t *id);
