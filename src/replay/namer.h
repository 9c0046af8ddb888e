/*
 * The second half of the way from a sample to its names: from each distinct site to its frames,
 * from threads to their names, the filters that go by those, and the verdict on quality. Debug info
 * is cheap to read only for many addresses at once, so sites are named in batches:
 *
 *	namer_request()		for each site
 *	namer_read_sources()
 *	namer_name_site()	for those that turn out to be needed
 */
#pragma once

#include "replay/inlining.h"
#include "replay/met_names.h"
#include "replay/nameless.h"
#include "replay/quality.h"
#include "replay/sample_options.h"

struct named_frame {
	/* Demangled. Code with no symbol is "LIBRARY+0xOFFSET", or "[unknown]" if unmapped. */
	const char *function;
	/* Only with DETAIL_LINES, and null and 0 where unknown. */
	const char *file;
	uint32_t line;
	/* Where the function is declared. */
	uint32_t start_line;
};

struct site_names {
	const char *dso;
	/* Innermost first, and never none. All but the last are inlined. */
	const struct named_frame *frames;
	uint32_t frame_count;
	/* As the leaf of a stack, it passes the filter. */
	bool is_wanted;
	/* The last frame is inlined too, and the filter has taken out the site's own function. */
	bool lacks_function;
	/* Only with a filter that goes by whole stacks. See replay/stack_filter.h. */
	uint32_t marks;
};

/* Set the first three and leave the rest zeroed. */
struct namer {
	const struct recording *recording;
	const struct sample_options *options;
	/*
	 * Gains the names of functions, libraries and files, so equal names have equal addresses.
	 */
	struct intern_table *names;

	struct inlining requested, read;
	u64_vec samples_by_binary;
	struct nameless nameless;
	/* From a tid to the id of its ":TID" among the names. */
	struct index_map numbered_threads;
	/* From a symbol to its name in @names, as many sites may share one. */
	struct index_map named_symbols;
	struct buffer name;
	VEC(struct named_frame) frames;
	struct met_names met;
	struct stack_matcher matcher;
	/* For each of @frames. */
	u32_vec frame_marks;
};

void namer_free(struct namer *namer);

MUST_CHECK struct sonde_error *namer_request(struct namer *namer, const struct site *site);
MUST_CHECK struct sonde_error *namer_read_sources(struct namer *namer);

/* For a site of the latest batch. The array of frames is valid until the next call. */
MUST_CHECK struct sonde_error *namer_name_site(struct namer *namer, const struct site *site,
					       struct site_names *names);

/* Whether the samples with a stack count, given the union of its sites' marks. */
static inline bool namer_accepts_stack(struct namer *namer, uint32_t marks)
{
	return stack_matcher_accepts(&namer->matcher, &namer->options->filter.stacks, marks);
}

/*
 * @comm is the thread's name at the time of a sample. If that is null, it becomes the first name
 * that the thread has in @threads, or else ":TID".
 */
MUST_CHECK struct sonde_error *namer_name_thread(struct namer *namer, const struct replay *threads,
						 int32_t tid, const char **comm, bool *is_wanted);

/* Counts samples that have passed every filter, so that what they lack is warned of first. */
MUST_CHECK struct sonde_error *namer_count(struct namer *namer, const struct site *leaf,
					   uint64_t samples);

/* Warns of missing binaries, and completes @quality, which has the resolvers' figures. */
MUST_CHECK struct sonde_error *namer_assess(const struct namer *namer, struct quality *quality);
