/*
 * Which C++ functions share their name with another. Demangling all the symbols of a large program
 * would take longer than a report, so they are first grouped by how their mangled names start.
 */
#pragma once

#include "base/intern.h"
#include "binary/elf/symbol_table.h"

/* A zeroed one is empty and ready. It belongs to one thread at a time. */
struct overloads {
	VEC(struct overload_candidate) candidates;
	/* For each group, one more than the index of its first candidate. */
	u32_vec groups;
	/* The names that were asked about, and their candidates, counted in the same way. */
	struct intern_table asked;
	u32_vec asked_candidates;
	struct buffer scratch;
};

/* @table must outlive @overloads. */
MUST_CHECK struct sonde_error *overloads_index(struct overloads *overloads,
					       const struct symbol_table *table);

/*
 * Finds whether a function has the name of @mangled and other parameters. Those that were asked
 * about before count too, since one that was only inlined is not in the table.
 */
MUST_CHECK struct sonde_error *overloads_check(struct overloads *overloads, const char *mangled,
					       bool *found);

void overloads_free(struct overloads *overloads);
