/*
 * What the sites, tasks and labels of tallies become in a profile. Each is named and numbered when
 * it is first asked for, so the profile has only those that are needed, in the order of the asking.
 */
#pragma once

#include "replay/namer.h"
#include "views/profile/profile_keys.h"
#include "views/profile/tally.h"

#define FILTERED_OUT UINT32_MAX

uint64_t hash_frame(struct profile_frame frame);
bool equal_frame(struct profile_frame a, struct profile_frame b);

DEFINE_MAP(frame_map, struct profile_frame, uint32_t, hash_frame, equal_frame)

/* It is all zeroes until first needed. */
struct translated_site {
	/* Within translator.site_frames. */
	uint32_t first;
	uint32_t count : 31;
	/* As the leaf of a stack, it passes the filter. */
	bool is_wanted : 1;
	/* The caller adds those that fell here and passed every filter. */
	uint64_t samples;
};

static inline uint64_t hash_site_at(const struct site *site)
{
	return hash_site(*site);
}

static inline bool equal_site_at(const struct site *a, const struct site *b)
{
	return equal_site(*a, *b);
}

DEFINE_MAP(named_site_map, const struct site *, const struct translated_site *, hash_site_at,
	   equal_site_at)

/* What the translations of all tallies share. Set the first two, and leave the rest zeroed. */
struct translator {
	struct profile *profile;
	struct namer namer;

	/* Most sites are in every tally, and only the first has them named. */
	struct named_site_map named_sites;
	/* Of each site in turn, outermost first. */
	u32_vec site_frames;
	struct quad_map function_index;
	struct frame_map frame_index;
	struct task_map task_index;
	struct intern_table label_index;
};

void translator_free(struct translator *translator);

/* Of one tally. The numbers below are 0 until first needed. */
struct translation {
	struct translator *translator;
	const struct tally_tables *tables;

	VEC(struct translated_site) sites;
	/* For the sites with one frame, that plus one. Few enough bytes to stay in the cache. */
	u32_vec lone_frames;
	/* For each site, as in replay/stack_filter.h. Empty if no filter goes by stacks. */
	u32_vec marks;
	/* Plus one, or FILTERED_OUT. */
	u32_vec tasks;
	/* Plus one. */
	u32_vec labels;
};

/* @translation starts zeroed. namer_read_sources() must follow the last of these. */
MUST_CHECK struct sonde_error *translation_init(struct translation *translation,
						struct translator *translator,
						const struct tally_tables *tables);
void translation_free(struct translation *translation);

/* Fills in site @index among the translation's. */
MUST_CHECK struct sonde_error *translate_site(struct translation *translation, uint32_t index);

/* Level 0 is the outermost. */
static inline uint32_t translated_frame(const struct translation *translation, uint32_t site,
					uint32_t level)
{
	return translation->translator->site_frames
		.items[translation->sites.items[site].first + level];
}

/*
 * Replaces @frames by those of @sites. Both have the innermost first. It names nothing, so any
 * thread may call it, and it yields how many of the first sites it has @left_out for that.
 */
MUST_CHECK struct sonde_error *translate_known_sites(const struct translation *translation,
						     const u32_vec *sites, u32_vec *frames,
						     uint32_t *left_out);

/* Yields what the filters that go by whole stacks make of one with @sites. */
MUST_CHECK struct sonde_error *translate_marks(struct translation *translation,
					       const u32_vec *sites, uint32_t *marks);

/* Yields FILTERED_OUT for a command that is not wanted. */
MUST_CHECK struct sonde_error *translate_task(struct translation *translation, uint32_t *index);
MUST_CHECK struct sonde_error *translate_labels(struct translation *translation, uint32_t *index);

/* Tells the namer of the samples of each site. */
MUST_CHECK struct sonde_error *translation_count_samples(const struct translation *translation);
