/*
 * The implementation that a process has chosen for a GNU indirect function, such as memcpy. Its
 * resolver is not run again, nor is its choice guessed: it is read from a slot that the loader has
 * filled with it.
 */
#pragma once

#include "binary/binary.h"

/* Yields the address of such a slot for the resolver at @resolver, or 0 if @binary has none. */
MUST_CHECK struct sonde_error *indirect_find_slot(struct binary *binary, uint64_t resolver,
						  uint64_t *slot);

/*
 * For a process that has @binary @bias bytes above its own addresses. Yields null if it has not
 * chosen yet, or has chosen code from elsewhere, such as the vdso.
 */
MUST_CHECK struct sonde_error *indirect_read_choice(struct binary *binary, pid_t pid, uint64_t bias,
						    uint64_t slot, const struct symbol **chosen);
