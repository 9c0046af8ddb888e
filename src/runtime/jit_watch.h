/*
 * Follows what processes say of their JIT code: their perf maps and jitdumps, and a JVM's memory.
 * A perf map has no times, so when an address is used again it cannot say which code a sample was
 * in. A thread therefore notes when each name appears, on CLOCK_MONOTONIC, which the samples must
 * use too.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"
#include "runtime/jit_sink.h"

struct jit_watch;

/*
 * Cheap: the thread starts with the first JIT code. @sink and @notes must outlive the watch.
 * @reads_stacks says that the runtimes' readers name the frames of this recording. One that
 * @is_background looks less often.
 */
MUST_CHECK struct sonde_error *jit_watch_new(struct jit_sink *sink, struct notes *notes,
					     bool reads_stacks, bool is_background,
					     struct jit_watch **watch);

/* Takes every executable user mapping. */
MUST_CHECK struct sonde_error *jit_watch_add_mapping(struct jit_watch *watch,
						     const struct mmap_record *mapping);

/* A child that inherits JIT memory names what it adds there in a map of its own. */
MUST_CHECK struct sonde_error *jit_watch_add_fork(struct jit_watch *watch, uint32_t parent_pid,
						  uint32_t child_pid);

/* Gives the sink the names that are new, unless it would have to wait for them. */
void jit_watch_hand_over(struct jit_watch *watch);

/* Gives it the rest. Call this once the workload has ended, since some write their maps on exit. */
void jit_watch_finish(struct jit_watch *watch);

void jit_watch_free(struct jit_watch *watch);
DEFINE_CLEANUP(struct jit_watch, jit_watch_free)
