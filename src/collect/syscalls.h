/*
 * The collector that counts system calls. It reads their tracepoints from rings of its own, which
 * no copy of a stack can fill, and passes on only the tallies of perfdata/syscall_tally.h. If the
 * plan's first event is the entry tracepoint, that takes the stacks, and is rationed.
 */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_SYSCALLS "syscalls"

/* Closing it frees it. */
MUST_CHECK struct sonde_error *syscalls_new(struct collector **collector);
