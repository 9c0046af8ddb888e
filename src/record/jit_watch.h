/*
 * Follows the files in which processes name their JIT code, and saves them at the end. A perf map
 * has no times, so when an address is used again it cannot say which code a sample was in. A thread
 * therefore notes when each line appears, on CLOCK_MONOTONIC, which the samples must use too.
 */
#pragma once

#include "base/notes.h"
#include "record/jit_sink.h"

struct jit_watch;

/* Cheap: the thread starts with the first JIT code. @sink and @notes must outlive the watch. */
MUST_CHECK struct sonde_error *jit_watch_new(struct jit_sink *sink, struct notes *notes,
					     struct jit_watch **watch);

/* Takes every executable user mapping, with the path as in its record. */
MUST_CHECK struct sonde_error *jit_watch_add_mapping(struct jit_watch *watch, uint32_t pid,
						     const char *path);

/* A child that inherits JIT memory names what it adds there in a map of its own. */
MUST_CHECK struct sonde_error *jit_watch_add_fork(struct jit_watch *watch, uint32_t parent_pid,
						  uint32_t child_pid);

/*
 * Call this once the workload has ended, since Java writes its map on exit. @remove deletes the
 * maps of ended processes once they are saved, for those that sonde itself asked for.
 */
void jit_watch_finish(struct jit_watch *watch, bool remove);

void jit_watch_free(struct jit_watch *watch);
DEFINE_CLEANUP(struct jit_watch, jit_watch_free)

/* Whether the running process @pid has a perf map or a jitdump. */
bool jit_process_writes_names(uint32_t pid);
