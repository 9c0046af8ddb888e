/*
 * The code that a process made as it ran, from perf maps and jitdump files. Runtimes use an address
 * again once its code is dead, so a look-up takes a time. A zeroed table is empty and ready.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "binary/elf/symbol.h"

struct jit_code {
	struct symbol symbol;
	/* From when the code was there, on the samples' clock. 0 if unknown. */
	uint64_t time_ns;
	/* The order of the file, which settles equal times. */
	size_t sequence;
	/* Only jitdump has them. */
	const uint8_t *instructions;
};

struct jit_table {
	/* Once sealed, in order of address, size and age. */
	VEC(struct jit_code *) codes;
	/* For each of @codes, the highest end up to there. */
	u64_vec reaches;
	/* For each start: how many codes of a jitdump a map has yet to repeat. */
	struct index_map unrepeated;
	struct arena arena;
};

/*
 * Adds the lines of a perf map, but for those that repeat a jitdump which was added before. Changes
 * @text, which must be terminated, but does not keep it.
 */
MUST_CHECK struct sonde_error *jit_table_add_map(struct jit_table *table, char *text,
						 size_t length);

/* @dump must outlive the table. Its times are dropped unless the samples' are CLOCK_MONOTONIC. */
MUST_CHECK struct sonde_error *jit_table_add_dump(struct jit_table *table, struct cursor dump,
						  bool monotonic_times);

/* After adding and before searching. More may be added afterwards; codes never move. */
MUST_CHECK struct sonde_error *jit_table_seal(struct jit_table *table);

/* Sets @ambiguous if the times cannot tell the result from other code at the same address. */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns, bool *ambiguous);

/* Whether what is found at @address depends on the time. */
bool jit_table_changes_at(const struct jit_table *table, uint64_t address);

void jit_table_free(struct jit_table *table);
