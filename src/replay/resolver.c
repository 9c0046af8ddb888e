#include "replay/resolver.h"

#include "perfdata/file/reader.h"

/* Old versions of address spaces pile up in the cache, so it starts afresh at this size. */
enum {
	SITE_CACHE_LIMIT = 3 << 17
};

static struct sonde_error *check_latencies(const struct recording *recording)
{
	vec_for_each (event, &recording->meta->events)
		if (event->attr.sample_type & PERF_SAMPLE_WEIGHT_TYPE)
			return NULL;
	return error_new(
		SONDE_ERROR_UNSUPPORTED,
		"%s has no latencies\nrecord them with 'sonde c2c record' or 'sonde record -d -W'",
		reader_name(recording->reader));
}

struct sonde_error *resolver_init(struct resolver *resolver, const struct recording *recording,
				  const struct sample_options *options)
{
	struct site truncated = { TRUNCATED_NAME, .type = { FRAME_MARKER, MARKER_TRUNCATED } };

	resolver->recording = recording;
	resolver->options = options;
	TRY(labeller_init(&resolver->labeller, recording, options));
	if (options->weigh_by_latency)
		TRY(check_latencies(recording));
	TRY(stack_walker_new(recording->meta, recording->notes, &resolver->walker));
	TRY(vec_push(&resolver->sites, truncated));
	return vec_push(&resolver->is_resolved, false);
}

void resolver_free(struct resolver *resolver)
{
	vec_free(&resolver->sites);
	labeller_free(&resolver->labeller);
	stack_walker_free(resolver->walker);
	quad_map_free(&resolver->site_cache);
	site_map_free(&resolver->site_index);
	vec_free(&resolver->is_resolved);
	totals_free(&resolver->totals);
	vec_free(&resolver->weights);
}

/* Whether two addresses in this site's function may come to have different frames. */
static bool address_matters(const struct sample_options *options, const struct site *site,
			    bool is_return)
{
	if (!site->symbol)
		return !site->is_function;
	if (!is_return && (options->detail >= DETAIL_LEAF_ADDRESSES || options->keep_branches))
		return true;
	return options->detail >= DETAIL_ADDRESSES ||
	       (options->inline_frames && binary_debug_file(site->binary));
}

struct sonde_error *resolver_locate_site(struct resolver *resolver, struct quad key,
					 const struct task *task,
					 const struct stack_address *address, uint64_t time_ns,
					 uint32_t *index, bool *lasting)
{
	struct site site = site_locate(task, address, time_ns);

	if (resolver->keeps_recorded_addresses) {
		site.recorded_address = address->address;
		site.is_return = address->is_return;
	} else if (!address_matters(resolver->options, &site, address->is_return)) {
		site.address = 0;
	}
	TRY_INDEX(site_map, &resolver->site_index, site, &resolver->sites, index, site);
	if (*index == resolver->is_resolved.count)
		TRY(vec_push(&resolver->is_resolved, site_is_resolved(&site)));

	*lasting =
		!site.binary || !binary_changes_over_time(site.binary, stack_code_address(address));
	if (resolver->site_cache.count == SITE_CACHE_LIMIT)
		quad_map_free(&resolver->site_cache);
	return *lasting ? quad_map_set(&resolver->site_cache, key, *index) : NULL;
}

static enum stack_extent extent_needed(const struct sample_options *options)
{
	if (!options->leaf_only)
		return STACK_WHOLE;
	return options->count_truncated ? STACK_LEAF_AND_TRUNCATION : STACK_LEAF;
}

static struct sonde_error *weigh(struct resolver *resolver, const struct sample *sample)
{
	const struct meta *meta = resolver->recording->meta;
	struct increase increase = { sample->origin.event, sample->period };

	resolver->weights.count = 0;
	if (resolver->options->weigh_by_latency)
		increase.period = sample->weight ?: 1;
	if (likely(!sample->counters.count) || resolver->options->weigh_by_latency ||
	    resolver->options->ignore_totals)
		return vec_push(&resolver->weights, increase);
	for (size_t i = 0; i < totals_in_sample(meta, sample); i++) {
		TRY(totals_advance(&resolver->totals, meta, sample, i, &increase));
		if (increase.period)
			TRY(vec_push(&resolver->weights, increase));
	}
	return NULL;
}

struct sonde_error *resolver_resolve(struct resolver *resolver, const struct sample *sample,
				     struct moment moment, uint64_t first_sample_ns,
				     struct resolved_sample *resolved)
{
	const struct sample_options *options = resolver->options;
	const struct origin *origin = &sample->origin;
	struct labeller *labeller = &resolver->labeller;
	bool is_wanted = filter_accepts_origin(&options->filter, origin, first_sample_ns), lasting;

	resolved->task = replay_task(resolver->recording->replay, origin->pid, origin->tid, moment);
	TRY(stack_walk(resolver->walker, sample, &resolved->task, extent_needed(options),
		       &resolved->stack));
	TRY(resolver_find_site(resolver, &resolved->task, resolved->stack->addresses.items,
			       origin->time_ns, &resolved->leaf_site, &lasting));
	resolver->quality.truncated_stacks += resolved->stack->truncated;
	resolver->quality.unresolved_samples += !resolver->is_resolved.items[resolved->leaf_site];

	resolved->labels = 0;
	if (is_wanted && labeller->keys.count) {
		TRY(labeller_label(labeller, sample, &resolved->task,
				   &resolver->sites.items[resolved->leaf_site], &resolved->labels));
		is_wanted = labeller->sets.items[resolved->labels].is_wanted;
	}
	TRY(weigh(resolver, sample));
	resolved->weights = resolver->weights.items;
	resolved->weight_count = is_wanted ? resolver->weights.count : 0;
	return NULL;
}
