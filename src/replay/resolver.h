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

/* A site in the kernel that has its place among the others, but no symbol yet. */
struct postponed_site {
	uint32_t index;
	const struct space *space;
	struct stack_address address;
	uint64_t samples;
};

/* A zeroed one can be freed. */
struct resolver {
	/* In the order in which they were first seen. */
	VEC(struct site) sites;
	struct labeller labeller;
	/* Has what can be counted sample by sample. */
	struct quality quality;

	const struct recording *recording;
	const struct sample_options *options;
	/* A copy of the options', in which times of day have been placed. */
	struct sample_filter filter;
	bool skips_callers;
	/* It has filters or labels to apply. */
	bool is_selective;
	/* Tell sites apart by the addresses that they had in their processes. */
	bool keeps_recorded_addresses;
	/*
	 * For a file whose sites are named once, at the end. It starts loading what that will need,
	 * and counts on while the kernel lists its symbols. resolver_finish() must be called.
	 */
	bool looks_ahead;
	VEC(struct postponed_site) postponed;
	/* The latest sample's task and, if it looks ahead, for how long that stays as it is. */
	struct task task;
	struct moment_span task_span;
	struct stack_walker *walker;
	/* Of the latest sample. Folded code is named by its caller there. */
	const struct stack *stack;
	bool lacks_caller;
	/* From an address space and an address to a site. */
	struct quad_map site_cache;
	/* Folded code takes two steps: to one of @folded_sites, and with its caller to a site. */
	struct quad_map folded_cache, twin_cache;
	VEC(struct site) folded_sites;
	struct site_map site_index;
	/* By site, an enum site_state. Apart from the sites, because every sample reads it. */
	u32_vec states;
	struct totals totals;
	struct payload_rules payload_rules;
	VEC(struct increase) weights;
};

/* @recording and @options must outlive @resolver. */
MUST_CHECK struct sonde_error *resolver_init(struct resolver *resolver,
					     const struct recording *recording,
					     const struct sample_options *options);
void resolver_free(struct resolver *resolver);

/* Completes the postponed sites and the quality. Two sites may then be equal. */
void resolver_finish(struct resolver *resolver);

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
 * the order they were taken. One that the filter refuses has no weights. With @defers_callers, the
 * stack has only its leaf until resolver_find_callers() is called.
 */
MUST_CHECK struct sonde_error *resolver_resolve(struct resolver *resolver,
						const struct sample *sample, struct moment moment,
						uint64_t first_sample_ns, bool defers_callers,
						struct resolved_sample *resolved);
MUST_CHECK struct sonde_error *resolver_find_callers(struct resolver *resolver,
						     const struct sample *sample,
						     const struct resolved_sample *resolved);

static inline struct quad resolver_site_key(const struct task *task,
					    const struct stack_address *address)
{
	const struct space *space = address->in_kernel ? task->kernel_space : task->user_space;

	/* A space is aligned, which leaves its address two bits to spare. */
	return (struct quad){ (uintptr_t)space | address->is_return << 1 | address->in_kernel,
			      address->address };
}

/* Readies a look-up that is to come. It guesses that the task will be the latest sample's. */
PREFETCHER void resolver_prefetch_site(const struct resolver *resolver,
				       const struct stack_address *address)
{
	quad_map_prefetch(&resolver->site_cache, resolver_site_key(&resolver->task, address));
}

/* What resolver_find_site() does when the cache lacks @key. */
MUST_CHECK struct sonde_error *resolver_locate_site(struct resolver *resolver, struct quad key,
						    const struct task *task,
						    const struct stack_address *address,
						    uint64_t time_ns, uint32_t *site,
						    bool *lasting);

/* @lasting says whether the address, below the same callers, has this site at any time. */
MUST_CHECK static inline struct sonde_error *resolver_find_site(struct resolver *resolver,
								const struct task *task,
								const struct stack_address *address,
								uint64_t time_ns, uint32_t *site,
								bool *lasting)
{
	struct quad key = resolver_site_key(task, address);
	const uint32_t *cached = quad_map_find(&resolver->site_cache, key);

	if (unlikely(!cached))
		return resolver_locate_site(resolver, key, task, address, time_ns, site, lasting);
	*site = *cached;
	*lasting = true;
	return NULL;
}
