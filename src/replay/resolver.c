#include "replay/resolver.h"

#include "binary/ahead.h"
#include "perfdata/file/reader.h"
#include "replay/inlining.h"

/* Old versions of address spaces pile up in the cache, so it starts afresh at this size. */
enum {
	SITE_CACHE_LIMIT = 3 << 17
};

enum site_state {
	SITE_UNRESOLVED,
	SITE_RESOLVED,
	/* Plus its index among those. */
	SITE_POSTPONED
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

static bool is_selective(const struct resolver *resolver)
{
	const struct sample_filter *filter = &resolver->filter;

	return filter_limits_origin(filter) || filter_has_time_of_day(filter) ||
	       filter_has_percentages(filter) || job_choice_is_active(&filter->jobs) ||
	       resolver->payload_rules.is_active || resolver->labeller.keys.count;
}

struct sonde_error *resolver_init(struct resolver *resolver, const struct recording *recording,
				  const struct sample_options *options)
{
	struct site truncated = { TRUNCATED_NAME, .type = { FRAME_MARKER, MARKER_TRUNCATED } };

	resolver->recording = recording;
	resolver->options = options;
	resolver->filter = options->filter;
	resolver->skips_callers = sample_options_skip_callers(options);
	TRY(labeller_init(&resolver->labeller, recording, options));
	TRY(payload_rules_init(&resolver->payload_rules, recording, options));
	resolver->is_selective = is_selective(resolver);
	if (options->weigh_by_latency)
		TRY(check_latencies(recording));
	TRY(stack_walker_new(recording->meta, recording->notes, &resolver->walker));
	if (options->filter.keeps_machinery)
		stack_walker_keep_machinery(resolver->walker);
	TRY(vec_push(&resolver->sites, truncated));
	return vec_push(&resolver->states, SITE_UNRESOLVED);
}

static void forget_addresses(struct resolver *resolver)
{
	quad_map_free(&resolver->site_cache);
	quad_map_free(&resolver->folded_cache);
	quad_map_free(&resolver->twin_cache);
	vec_free(&resolver->folded_sites);
}

void resolver_free(struct resolver *resolver)
{
	vec_free(&resolver->sites);
	labeller_free(&resolver->labeller);
	stack_walker_free(resolver->walker);
	forget_addresses(resolver);
	site_map_free(&resolver->site_index);
	vec_free(&resolver->states);
	vec_free(&resolver->postponed);
	totals_free(&resolver->totals);
	payload_rules_free(&resolver->payload_rules);
	vec_free(&resolver->weights);
}

/* Whether two addresses in this site's function may come to have different frames. */
static bool address_matters(const struct sample_options *options, const struct site *site,
			    bool is_return)
{
	if (!site->symbol)
		return !site->is_function && !site->managed;
	if (!is_return && (options->detail >= DETAIL_LEAF_ADDRESSES || options->keep_branches))
		return true;
	/* The filter sees inlined calls and source files, and may make a caller the leaf. */
	if (stack_filter_is_active(&options->filter.stacks))
		return options->detail >= DETAIL_LEAF_ADDRESSES || binary_debug_file(site->binary);
	return options->detail >= DETAIL_ADDRESSES ||
	       (options->inline_frames && binary_debug_file(site->binary));
}

/* The next address on the latest stack, if @address is on that and is not the last. */
static const struct stack_address *find_caller(const struct resolver *resolver,
					       const struct stack_address *address)
{
	const struct stack *stack = resolver->stack;
	size_t level = ((uintptr_t)address - (uintptr_t)stack->addresses.items) / sizeof(*address);

	return level < stack->addresses.count - 1 ? address + 1 : NULL;
}

/* What naming @site will wait for can be done beside the counting. */
static void prepare_names(const struct sample_options *options, const struct site *site)
{
	enum source_detail detail;

	if (!site->symbol)
		return;
	if (inlining_detail_needed(options, &detail) && inlining_covers(site))
		ahead_open_source(site->binary, detail, options->jobs);
	else if (options->annotated_function && inlining_covers(site) &&
		 equal_string(site->symbol->name, options->annotated_function))
		ahead_open_source(site->binary, SOURCE_LINES, options->jobs);
	ahead_prepare_name(site->binary, site->symbol);
}

static struct sonde_error *add_site(struct resolver *resolver, struct site site,
				    const struct stack_address *address, uint32_t *index)
{
	if (resolver->keeps_recorded_addresses) {
		site.recorded_address = address->address;
		site.is_return = address->is_return;
	} else if (!address_matters(resolver->options, &site, address->is_return)) {
		site.address = 0;
	}
	TRY_INDEX(site_map, &resolver->site_index, site, &resolver->sites, index, site);
	if (*index < resolver->states.count)
		return NULL;
	if (resolver->looks_ahead)
		prepare_names(resolver->options, &site);
	return vec_push(&resolver->states,
			site_is_resolved(&site) ? SITE_RESOLVED : SITE_UNRESOLVED);
}

/* A label may be made from the leaf's symbol. */
static bool may_postpone(const struct resolver *resolver, const struct task *task,
			 const struct stack_address *address)
{
	if (!address->in_kernel || !resolver->looks_ahead || resolver->labeller.keys.count)
		return false;

	const struct mapping *mapping = space_find(task->kernel_space, stack_code_address(address));

	return mapping && mapping->binary && ahead_awaits_kernel(mapping->binary);
}

static struct sonde_error *postpone_site(struct resolver *resolver, struct quad key,
					 const struct task *task,
					 const struct stack_address *address, uint32_t *index)
{
	*index = resolver->sites.count;
	TRY(vec_push(&resolver->sites, (struct site){ 0 }));
	TRY(vec_push(&resolver->states, SITE_POSTPONED + resolver->postponed.count));
	TRY(vec_push(&resolver->postponed,
		     (struct postponed_site){ *index, task->kernel_space, *address }));
	return quad_map_set(&resolver->site_cache, key, *index);
}

void resolver_finish(struct resolver *resolver)
{
	vec_for_each (postponed, &resolver->postponed) {
		struct site site = site_locate(&(struct task){ .kernel_space = postponed->space },
					       &postponed->address, 0);

		if (!address_matters(resolver->options, &site, postponed->address.is_return))
			site.address = 0;
		resolver->sites.items[postponed->index] = site;
		if (!site_is_resolved(&site))
			resolver->quality.unresolved_samples += postponed->samples;
	}
	vec_free(&resolver->postponed);
	forget_addresses(resolver);
	site_map_free(&resolver->site_index);
}

static void count_leaf(struct resolver *resolver, uint32_t site)
{
	uint32_t state = resolver->states.items[site];

	resolver->quality.unresolved_samples += state == SITE_UNRESOLVED;
	if (unlikely(state >= SITE_POSTPONED))
		resolver->postponed.items[state - SITE_POSTPONED].samples++;
}

static struct sonde_error *find_twin(struct resolver *resolver, uint32_t folded,
				     const struct task *task, const struct stack_address *address,
				     uint64_t time_ns, uint32_t *index)
{
	const struct stack_address *caller = find_caller(resolver, address);
	struct quad key = { folded, caller && caller->is_return ? caller->address : 0 };
	const uint32_t *cached = quad_map_find(&resolver->twin_cache, key);
	struct site site = resolver->folded_sites.items[folded];

	resolver->lacks_caller = !caller;
	if (cached) {
		*index = *cached;
		return NULL;
	}
	if (caller && caller->is_return)
		site_choose_twin(&site, task, caller, time_ns);
	TRY(add_site(resolver, site, address, index));
	return quad_map_set(&resolver->twin_cache, key, *index);
}

struct sonde_error *resolver_locate_site(struct resolver *resolver, struct quad key,
					 const struct task *task,
					 const struct stack_address *address, uint64_t time_ns,
					 uint32_t *index, bool *lasting)
{
	if (resolver->site_cache.count + resolver->twin_cache.count >= SITE_CACHE_LIMIT)
		forget_addresses(resolver);

	const uint32_t *known = quad_map_find(&resolver->folded_cache, key);

	*lasting = true;
	if (known)
		return find_twin(resolver, *known, task, address, time_ns, index);
	if (may_postpone(resolver, task, address))
		return postpone_site(resolver, key, task, address, index);

	struct site site = site_locate(task, address, time_ns);

	if (site_is_folded(&site)) {
		uint32_t folded;

		TRY_INDEX(quad_map, &resolver->folded_cache, key, &resolver->folded_sites, &folded,
			  site);
		return find_twin(resolver, folded, task, address, time_ns, index);
	}
	TRY(add_site(resolver, site, address, index));
	*lasting =
		!site.binary || !binary_changes_over_time(site.binary, stack_code_address(address));
	return *lasting ? quad_map_set(&resolver->site_cache, key, *index) : NULL;
}

static enum stack_extent extent_needed(const struct resolver *resolver, const struct task *task,
				       bool defers_callers)
{
	if (defers_callers)
		return STACK_LEAF_AND_TRUNCATION;
	if (!resolver->skips_callers || (resolver->options->keep_managed_callers && task->tokens))
		return STACK_WHOLE;
	return resolver->options->count_truncated ? STACK_LEAF_AND_TRUNCATION : STACK_LEAF;
}

struct sonde_error *resolver_find_callers(struct resolver *resolver, const struct sample *sample,
					  const struct resolved_sample *resolved)
{
	return stack_walk(resolver->walker, sample, &resolved->task, STACK_WHOLE, &resolver->stack);
}

static inline struct sonde_error *find_leaf_site(struct resolver *resolver,
						 const struct sample *sample,
						 struct resolved_sample *resolved)
{
	bool lasting;

	return resolver_find_site(resolver, &resolved->task, resolver->stack->addresses.items,
				  sample->origin.time_ns, &resolved->leaf_site, &lasting);
}

static inline struct sonde_error *find_leaf(struct resolver *resolver, const struct sample *sample,
					    enum stack_extent extent,
					    struct resolved_sample *resolved)
{
	TRY(stack_walk(resolver->walker, sample, &resolved->task, extent, &resolver->stack));
	resolved->stack = resolver->stack;
	resolver->lacks_caller = false;
	TRY(find_leaf_site(resolver, sample, resolved));
	if (likely(!resolver->lacks_caller) || extent == STACK_WHOLE)
		return NULL;
	/* Folded code is named by its caller, whether or not the view wants callers. */
	TRY(resolver_find_callers(resolver, sample, resolved));
	TRY(find_leaf_site(resolver, sample, resolved));
	return stack_walk(resolver->walker, sample, &resolved->task, extent, &resolver->stack);
}

static struct sonde_error *weigh(struct resolver *resolver, const struct sample *sample,
				 uint64_t period)
{
	const struct meta *meta = resolver->recording->meta;
	struct increase increase = { meta->events.items[sample->origin.event].first_sibling,
				     period };

	resolver->weights.count = 0;
	if (resolver->options->weigh_by_latency)
		increase.period = sample->weight ?: 1;
	if (likely(!sample->counters.count) || resolver->options->weigh_by_latency ||
	    resolver->options->weight_field || resolver->options->ignore_totals)
		return vec_push(&resolver->weights, increase);
	for (size_t i = 0; i < totals_in_sample(meta, sample); i++) {
		TRY(totals_advance(&resolver->totals, meta, sample, i, &increase));
		increase.event = meta->events.items[increase.event].first_sibling;
		if (increase.period)
			TRY(vec_push(&resolver->weights, increase));
	}
	return NULL;
}

static const struct task *find_task(struct resolver *resolver, const struct origin *origin,
				    struct moment moment)
{
	const struct replay *replay = resolver->recording->replay;
	struct task *task = &resolver->task;
	bool is_same_thread = task->tid == origin->tid && task->pid == origin->pid;

	if (is_same_thread && moment_span_holds(&resolver->task_span, moment))
		return task;
	*task = replay_task(replay, origin->pid, origin->tid, moment);
	/* Only a thread that has two samples in a row is likely to have more. */
	resolver->task_span = is_same_thread && resolver->looks_ahead
				      ? replay_task_span(replay, origin->pid, origin->tid, moment)
				      : (struct moment_span){ 0 };
	return task;
}

static void count_stack(struct quality *quality, const struct stack *stack)
{
	if (unlikely(stack->truncated)) {
		quality->truncated_stacks++;
		quality->truncations.stacks[stack->truncation]++;
	}
	if (stack->first_link != LINK_UNJUDGED)
		quality->judged_stacks++;
	if (unlikely(stack->first_link == LINK_BROKEN))
		quality->callerless_stacks++;
}

/* Applies the filters that need no names, and finds the labels. A rule may change @period. */
NOINLINE static struct sonde_error *
select_sample(struct resolver *resolver, const struct sample *sample, uint64_t first_sample_ns,
	      struct resolved_sample *resolved, uint64_t *period, bool *is_wanted)
{
	const struct site *leaf = &resolver->sites.items[resolved->leaf_site];
	struct sample_filter *filter = &resolver->filter;
	const struct meta *meta = resolver->recording->meta;
	struct labeller *labeller = &resolver->labeller;

	if (filter_has_time_of_day(filter))
		TRY(filter_place_time(filter, &meta->clock, first_sample_ns,
				      sample->origin.time_ns));
	*is_wanted = filter_accepts_origin(filter, &sample->origin, first_sample_ns);
	if (filter_limits_time(filter) && sample_is_of_whole_run(sample, leaf)) {
		resolver->quality.omits_unsampled = true;
		*is_wanted = false;
	}
	if (resolver->payload_rules.is_active)
		*is_wanted &= payload_rules_apply(&resolver->payload_rules, meta, sample, period);
	if (*is_wanted && job_choice_is_active(&filter->jobs))
		TRY(labeller_choose(labeller, sample, is_wanted));
	if (*is_wanted && labeller->keys.count) {
		TRY(labeller_label(labeller, sample, &resolved->task, leaf, &resolved->labels));
		*is_wanted = labeller->sets.items[resolved->labels].is_wanted;
	}
	return NULL;
}

struct sonde_error *resolver_resolve(struct resolver *resolver, const struct sample *sample,
				     struct moment moment, uint64_t first_sample_ns,
				     bool defers_callers, struct resolved_sample *resolved)
{
	uint64_t period = sample->period;
	bool is_wanted = true;

	resolved->task = *find_task(resolver, &sample->origin, moment);
	TRY(find_leaf(resolver, sample, extent_needed(resolver, &resolved->task, defers_callers),
		      resolved));
	count_stack(&resolver->quality, resolved->stack);
	count_leaf(resolver, resolved->leaf_site);
	resolved->labels = 0;
	if (resolver->is_selective)
		TRY(select_sample(resolver, sample, first_sample_ns, resolved, &period,
				  &is_wanted));
	TRY(weigh(resolver, sample, period));
	resolved->weights = resolver->weights.items;
	resolved->weight_count = is_wanted ? resolver->weights.count : 0;
	return NULL;
}
