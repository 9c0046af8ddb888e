/*
 * Lines and inlined calls for many sites at once. Each binary's debug info is opened once and read
 * in address order, and binaries are read in parallel.
 */
#pragma once

#include "binary/dwarf/source.h"
#include "replay/sample_options.h"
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

/* Whether sites are named from debug info at all, and in what detail. */
bool inlining_detail_needed(const struct sample_options *options, enum source_detail *detail);

static inline bool inlining_covers(const struct site *site)
{
	return site->symbol && site->address && !(site->symbol->flags & (SYMBOL_JIT | SYMBOL_PLT));
}

MUST_CHECK struct sonde_error *inlining_request(struct inlining *inlining, const struct site *site);

/* Takes over the debug info that an earlier batch has opened, so that it is inflated only once. */
MUST_CHECK struct sonde_error *inlining_take_sources(struct inlining *inlining,
						     struct inlining *earlier);

/* Call once, after all requests. */
MUST_CHECK struct sonde_error *inlining_resolve(struct inlining *inlining,
						enum source_detail detail, unsigned int jobs);

/* Empty if nothing is known, or the site was not requested. */
struct source_chain inlining_find(const struct inlining *inlining, const struct site *site);

void inlining_free(struct inlining *inlining);
