/*
 * Reading a mapped file that another process has truncated raises SIGBUS. Under a guard the lost
 * part reads as zeros instead, and the guard remembers.
 */
#pragma once

#include "base/error.h"

struct mapping_guard;

/* Takes over SIGBUS, which only a program may decide to do. Until then, guards do nothing. */
void mapping_guards_enable(void);

/* @protection is the mapping's own, as for mmap(). */
MUST_CHECK struct sonde_error *mapping_guard_new(const void *start, size_t size_bytes,
						 int protection, struct mapping_guard **guard);

/*
 * For a library that maps a file and reads it within one call: until it is aimed, this guard covers
 * whatever the calling thread reads and no other guard does.
 */
MUST_CHECK struct sonde_error *mapping_guard_new_blind(int protection,
						       struct mapping_guard **guard);

/* From now on a blind guard covers these bytes only. There may be none. */
void mapping_guard_aim(struct mapping_guard *guard, const void *start, size_t size_bytes);

/* Accepts null. Any thread may ask. */
bool mapping_guard_saw_cut(const struct mapping_guard *guard);

/* Accepts null. Call it before unmapping, as the addresses may be used again at once. */
void mapping_guard_free(struct mapping_guard *guard);
