#include "views/diff/recordings.h"

#include "base/parallel.h"
#include "perfdata/wall_clock.h"
#include "trace/text_input.h"
#include "views/diff/periods.h"
#include "views/profile/event_choice.h"

static struct sonde_error *open_recording(const struct comparison *comparison, enum side side,
					  struct compared_recording *one)
{
	struct recording_options input = comparison->options->input;

	one->notes = (struct notes)NOTES_INIT;
	one->notes.on_progress = comparison->notes->on_progress;
	input.path = one->path;
	input.fd = one->fd;
	input.notes = &one->notes;
	one->filter = *(comparison->options->side_filters[side] ?: &comparison->options->filter);
	input.filter = &one->filter;
	return (one->fd ? recording_open : text_input_open)(&input, &one->recording);
}

/* The verdict on commands does not rest on their recordings. */
static struct sonde_error *pass_on_warnings(struct comparison *comparison)
{
	CLEANUP(vec_free) string_vec before = { 0 }, after = { 0 };

	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each (one, &comparison->recordings[side]) {
			vec_for_each (warning, &one->profile.quality.warnings) {
				if (comparison->trial.pairs)
					notes_detail(comparison->notes, "%s: %s", side_name(side),
						     *warning);
				else
					TRY(vec_push(side == BEFORE ? &before : &after, *warning));
			}
		}
	}
	sides_warn(comparison->notes, (string_vec[]){ before, after });
	return NULL;
}

/*
 * Gives each entry a stack of one frame, which is named by @key. The diff then matches those as it
 * does functions. The leaf's type stays, as the noise depends on it.
 */
static struct sonde_error *regroup(struct profile *profile, enum diff_key key)
{
	CLEANUP(profile_free) struct profile flat = { 0 };

	vec_for_each (entry, &profile->entries) {
		const struct profile_function *leaf = profile_function_at(profile, entry->node);
		const char *name =
			key == DIFF_BY_LIBRARY ? leaf->dso : profile->tasks.items[entry->task].comm;
		uint32_t index = flat.functions.count;

		TRY(vec_push(&flat.functions,
			     (struct profile_function){ name, "", .type = leaf->type }));
		TRY(vec_push(&flat.frames, (struct profile_frame){ index }));
		entry->node = 0;
		TRY(stack_table_descend(&flat.stacks, &entry->node, index));
	}
	vec_free(&profile->functions);
	vec_free(&profile->frames);
	stack_table_free(&profile->stacks);
	profile->functions = TAKE(flat.functions);
	profile->frames = TAKE(flat.frames);
	profile->stacks = TAKE(flat.stacks);
	return NULL;
}

struct reading {
	struct comparison *comparison;
	/* If its filter has rules for stacks, they take the place of the recordings' own. */
	struct sample_options needs;
};

/* Parts of reading a recording take one core, so the two sides are read side by side. */
static struct sonde_error *read_side(void *context, size_t side, unsigned int worker UNUSED)
{
	const struct reading *reading = context;
	enum diff_key key = reading->comparison->options->key;

	vec_for_each (one, &reading->comparison->recordings[side]) {
		struct sample_options needs = reading->needs;

		needs.filter = one->filter;
		if (reading->needs.filter.stacks.rules.count)
			needs.filter.stacks = reading->needs.filter.stacks;
		TRY(profile_build(one->recording, &needs, &one->profile));
		if (key != DIFF_BY_FUNCTION)
			TRY(regroup(&one->profile, key));
	}
	return NULL;
}

static struct sonde_error *read_recordings(struct comparison *comparison)
{
	const struct comparison_options *options = comparison->options;
	CLEANUP(stack_filter_free) struct stack_filter no_parents = { 0 };
	struct sample_options needs = { .jobs = options->input.jobs,
					.count_truncated = true,
					.inline_frames = options->inline_frames };

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (one, &comparison->recordings[side])
			TRY(open_recording(comparison, side, one));

	bool has_waits =
		meta_number(comparison->recordings[AFTER].items->recording->meta, FACT_WALL_CLOCK);

	/* Each shell that waits for the command would count all of its time again. */
	if (has_waits && comparison->trial.pairs)
		TRY(stack_filter_add(&no_parents, STACK_IGNORE, "^(__GI_)?_*wait(3|4|pid|id)$"));
	/* All waiting is in a few markers, so it is their callers that matter. */
	comparison->children |= has_waits;
	comparison->children &= !options->no_children;
	needs.leaf_only = !comparison->children && !comparison->options->draws_stacks;
	diff_require(&needs);
	needs.filter.stacks = no_parents;
	TRY(parallel_for(SIDES, needs.jobs, read_side, &(struct reading){ comparison, needs }));
	periods_equalise(comparison);
	return pass_on_warnings(comparison);
}

/* Text that was printed without periods gives each sample a period of 1. */
static struct sonde_error *check_units(const struct compared_recording *one,
				       const struct profile_event *event,
				       const struct compared_recording *other,
				       const struct profile_event *others)
{
	if (meta_fact(one->recording->meta, FACT_IMPORTED) && event->total.samples &&
	    event->total.period == event->total.samples &&
	    others->total.period != others->total.samples)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"%s has no periods and %s has, so their costs are in different units\n"
			"print the text with 'perf script -F +period'",
			one->path, other->path);
	return NULL;
}

/* Checks that @event of @one can stand beside @wanted, which is of the very first recording. */
static struct sonde_error *check_event(struct comparison *comparison,
				       const struct profile_event *wanted,
				       const struct compared_recording *one,
				       const struct profile_event *event)
{
	const struct compared_recording *first = comparison->recordings[BEFORE].items;

	TRY(check_units(first, wanted, one, event));
	TRY(check_units(one, event, first, wanted));
	if (strcmp(wanted->name, event->name) != 0)
		notes_warn(comparison->notes, "comparing %s before with %s after", wanted->name,
			   event->name);
	if (wanted->has_stacks != event->has_stacks &&
	    (comparison->children || comparison->options->draws_stacks))
		notes_warn(comparison->notes,
			   "only one recording has stacks, so callers do not compare");
	return NULL;
}

static struct sonde_error *compare_event(struct comparison *comparison, uint32_t event,
					 unsigned int repeats)
{
	struct diff_input first = { &comparison->recordings[BEFORE].items->profile, event };
	const struct profile_event *wanted = diff_input_event(&first);
	CLEANUP(diff_free) struct diff diff = { .repeats = repeats };

	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each (one, &comparison->recordings[side]) {
			struct diff_input input = { &one->profile,
						    diff_match_event(first, &one->profile) };

			if (input.event == NO_EVENT && side == AFTER && !diff.inputs[side].count) {
				notes_warn(comparison->notes, "%s was recorded only before",
					   wanted->name);
				return NULL;
			}
			if (input.event == NO_EVENT)
				return error_new(SONDE_ERROR_USAGE,
						 "%s lacks %s, which the others have", one->path,
						 wanted->name);
			TRY(check_event(comparison, wanted, one, diff_input_event(&input)));
			TRY(vec_push(&diff.inputs[side], input));
			diff.has_sampled_totals |= one->recording->folder != NULL;
		}
	}
	TRY(vec_resize(&comparison->diffs, comparison->diffs.count + 1));
	*vec_last(&comparison->diffs) = TAKE(diff);
	return diff_build(vec_last(&comparison->diffs));
}

struct sonde_error *recordings_diff(struct comparison *comparison, const char *name,
				    unsigned int repeats)
{
	CLEANUP(vec_free) u32_vec events = { 0 }, later_events = { 0 };
	const struct profile *before = &comparison->recordings[BEFORE].items->profile,
			     *after = &comparison->recordings[AFTER].items->profile;

	TRY(read_recordings(comparison));
	TRY(event_choose(before, name, &events));
	if (comparison->options->draws_stacks)
		event_keep_one(before, &events, comparison->notes);
	vec_for_each (event, &events)
		TRY(compare_event(comparison, *event, repeats));
	TRY(event_choose(after, NULL, &later_events));
	vec_for_each (event, &later_events)
		if (diff_match_event((struct diff_input){ after, *event }, before) == NO_EVENT)
			notes_warn(comparison->notes, "%s was recorded only after",
				   after->events.items[*event].name);
	if (!comparison->diffs.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "the recordings have no event in common");
	vec_for_each (diff, &comparison->diffs)
		if (diff->stacks.nodes.count > 1)
			return NULL;
	return error_new(SONDE_ERROR_NOT_FOUND, "neither recording has samples%s",
			 comparison->options->is_filtered ? " that pass the filters" : "");
}
