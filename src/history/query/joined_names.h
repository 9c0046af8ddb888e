/*
 * The function names of many files, as the facts of one recording. Those of a binary hold wherever
 * it runs, and are kept once. The kernel's hold for one boot, and those of JIT code for one file.
 * See struct binary_part.
 */
#pragma once

#include "base/index.h"
#include "binary/binary.h"
#include "history/query/extract.h"

/* A zeroed one is empty and ready. */
struct joined_names {
	/* Has nothing but facts. */
	struct meta meta;
	/* By the hashes of a key and of a function's lines. */
	struct quad_map known;
};

/* @part has its boot, and gains the place of its facts. */
MUST_CHECK struct sonde_error *joined_names_add(struct joined_names *names,
						const struct extract *extract,
						struct binary_part *part);
void joined_names_free(struct joined_names *names);
