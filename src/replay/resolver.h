/*
 * The first half of the way from a sample to its names, which both drivers take: its thread, its
 * stack, the sites on that, its labels, what it weighs, and whether it passes the filter so far.
 * The second half is the namer's. A resolver belongs to one thread.
 */
#pragma once

#include "base/index.h"
#include "replay/labels.h"
#include "replay/quality.h"
#include "replay/totals.h"

/* Site 0 is the marker that stands for the callers that a truncated stack lacks. */
enum {
	TRUNCATED_SITE = 0
};

/* Valid until the resolver's next use. */
struct resolved_sample {
	struct task task;
	const struct stack *stack;
	uint32_t leaf_site;
	/* Indexes the labeller's sets, if it has keys. */
	uint32_t labels;
	/* What it adds to each event. There are several if it has read a group's counters. */
	const struct increase *weights;
	size_t weight_count;
};

DEFINE_MAP(site_map, struct site, uint32_t, hash_site, equal_site)

/* A zeroed one can be freed. */
struct resolver {
	/* In the order in which they were first seen. */
	VEC(struct site) sites;
	struct labeller labeller;
	/* Has what can be counted sample by sample. */
	struct quality quality;

	const struct recording *recording;
	const struct sample_options *options;
	/* Tell sites apart by the addresses that they had in their processes. */
	bool keeps_recorded_addresses;
	struct stack_walker *walker;
	/* From an address space and an address to a site. */
	struct quad_map site_cache;
	struct site_map site_index;
	/* By site. Apart from the sites, because every sample reads it. */
	VEC(bool) is_resolved;
	struct totals totals;
	VEC(struct increase) weights;
};

/* @recording and @options must outlive @resolver. */
MUST_CHECK struct sonde_error *resolver_init(struct resolver *resolver,
					     const struct recording *recording,
					     const struct sample_options *options);
void resolver_free(struct resolver *resolver);

/* Counts a sample. False if it is of no recorded event, and so is of no further use. */
static inline bool resolver_admit(struct resolver *resolver, const struct sample *sample)
{
	bool is_stray = sample->origin.event == NO_EVENT;

	resolver->quality.stray_samples += is_stray;
	resolver->quality.samples += !is_stray;
	return !is_stray;
}

/*
 * For a sample that was admitted. Those that carry running totals must all go to one resolver, in
 * the order they were taken. One that the filter refuses has no weights.
 */
MUST_CHECK struct sonde_error *resolver_resolve(struct resolver *resolver,
						const struct sample *sample, struct moment moment,
						uint64_t first_sample_ns,
						struct resolved_sample *resolved);

/* What resolver_find_site() does when the cache lacks @key. */
MUST_CHECK struct sonde_error *resolver_locate_site(struct resolver *resolver, struct quad key,
						    const struct task *task,
						    const struct stack_address *address,
						    uint64_t time_ns, uint32_t *site,
						    bool *lasting);

/* @lasting says whether the address has this site at any time. */
MUST_CHECK static inline struct sonde_error *resolver_find_site(struct resolver *resolver,
								const struct task *task,
								const struct stack_address *address,
								uint64_t time_ns, uint32_t *site,
								bool *lasting)
{
	const struct space *space = address->in_kernel ? task->kernel_space : task->user_space;
	/* A space is aligned, which leaves its address two bits to spare. */
	struct quad key = { (uintptr_t)space | address->is_return << 1 | address->in_kernel,
			    address->address };
	const uint32_t *cached = quad_map_find(&resolver->site_cache, key);

	if (unlikely(!cached))
		return resolver_locate_site(resolver, key, task, address, time_ns, site, lasting);
	*site = *cached;
	*lasting = true;
	return NULL;
}
