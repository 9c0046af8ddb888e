/*
 * Lines and inlined calls for many sites at once. Each binary's debug info is opened once and read
 * in address order, and binaries are read in parallel.
 */
#pragma once

#include "binary/dwarf/source.h"
#include "replay/site.h"

struct inlining_binary {
	struct binary *binary;
	u64_vec addresses;
	struct source *source;
	/* One for each address, once resolved; null if the binary has no debug info. */
	struct source_chain *chains;
};

/* A zeroed one is empty and ready. */
struct inlining {
	VEC(struct inlining_binary) binaries;
	struct index_map binary_index;
	enum source_detail detail;
	unsigned int jobs;
};

MUST_CHECK struct sonde_error *inlining_request(struct inlining *inlining, const struct site *site);

/* Call once, after all requests. */
MUST_CHECK struct sonde_error *inlining_resolve(struct inlining *inlining,
						enum source_detail detail, unsigned int jobs);

/* Empty if nothing is known, or the site was not requested. */
struct source_chain inlining_find(const struct inlining *inlining, const struct site *site);

void inlining_free(struct inlining *inlining);
