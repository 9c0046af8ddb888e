/*
 * Address spaces that keep their past. Adding a mapping yields a new version that shares all but a
 * few nodes with the old one, so a fork costs nothing and a sample is looked up in the version of
 * its own time, with no lock.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "perfdata/frame.h"

struct binary;

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	/* As recorded, and the short name that perf gives it: "libc.so.6", "[kernel.kallsyms]". */
	const char *path;
	const char *dso;
	bool in_kernel;
	/* The kernel announced it as one function, whose name is @path: a BPF program, say. */
	bool is_function;
	struct frame_type type;
	/* Null for memory that holds no code. */
	struct binary *binary;
	/* Stands for the file, if other processes see what is written here. Otherwise 0. */
	uint64_t shared_file;
};

/* One version of an address space. Immutable, so its address identifies it. Null is empty. */
struct space;

const struct mapping *space_find(const struct space *space, uint64_t address);

/* Yields the first mapping that ends after @address, cut down to its visible part, if any does. */
bool space_next(const struct space *space, uint64_t address, struct mapping *visible);

enum space_side {
	SPACE_LOW,
	SPACE_HIGH
};

/* The mapping at *@address, or else the nearest on @side, or null. Moves *@address past it. */
const struct mapping *space_step(const struct space *space, uint64_t *address,
				 enum space_side side);

/* Whether one mapping with the same name and placement already covers all of @mapping. */
bool space_holds(const struct space *space, const struct mapping *mapping);

/* Replaces *@space by a version in which @mapping, which must last, hides what it overlaps. */
MUST_CHECK struct sonde_error *space_add(const struct space **space, const struct mapping *mapping,
					 struct arena *arena);
