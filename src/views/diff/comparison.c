#include "views/diff/comparison.h"

#include "base/file.h"
#include "perfdata/wall_clock.h"
#include "views/profile/event_choice.h"

static void pass_on_warnings(struct comparison *comparison, enum side side,
			     const string_vec *warnings)
{
	vec_for_each (warning, warnings)
		notes_warn(comparison->notes, "%s: %s", side_name(side), *warning);
}

static struct sonde_error *compare_counts(struct comparison *comparison)
{
	const char *event = comparison->options->event;

	if (comparison->options->draws_stacks || comparison->options->is_filtered)
		return error_new(SONDE_ERROR_USAGE,
				 "counts have no stacks to draw or filter; recordings have");
	for (enum side side = 0; side < SIDES; side++) {
		TRY(stat_file_read(comparison->paths[side], &comparison->files[side]));
		pass_on_warnings(comparison, side, &comparison->files[side].warnings);
		if (comparison->files[side].exit_status)
			notes_warn(comparison->notes, "%s: the command ended with status %d",
				   side_name(side), comparison->files[side].exit_status);
		if (comparison->files[side].series.items[0].runs.count < 2)
			notes_warn(comparison->notes,
				   "%s: one run says nothing of the noise\nrepeat it with stat -r",
				   side_name(side));
	}
	TRY(stat_diff_build(comparison->files, event, comparison->notes, &comparison->counts));
	if (!comparison->counts.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s was not counted in both files",
				 event ?: ELAPSED_EVENT);
	if (!isnan(comparison->limit_percent))
		gate_judge_counts(&comparison->gate, comparison->files, &comparison->counts, event);
	return NULL;
}

static struct sonde_error *read_recordings(struct comparison *comparison)
{
	const struct comparison_options *options = comparison->options;
	struct sample_options needs = { .jobs = options->input.jobs,
					.count_truncated = true,
					.inline_frames = options->inline_frames,
					.filter = options->filter };

	for (enum side side = 0; side < SIDES; side++) {
		struct recording_options input = options->input;

		input.path = comparison->paths[side];
		input.notes = &comparison->recording_notes[side];
		input.notes->on_progress = comparison->notes->on_progress;
		TRY(recording_open(&input, &comparison->recordings[side]));
	}
	/* All waiting is in a few markers, so it is their callers that matter. */
	comparison->children |=
		meta_number(comparison->recordings[AFTER]->meta, FACT_WALL_CLOCK) != 0;
	comparison->children &= !options->no_children;
	needs.leaf_only = !comparison->children && !comparison->options->draws_stacks;
	diff_require(&needs);
	for (enum side side = 0; side < SIDES; side++) {
		TRY(profile_build(comparison->recordings[side], &needs,
				  &comparison->profiles[side]));
		pass_on_warnings(comparison, side, &comparison->profiles[side].quality.warnings);
	}
	return NULL;
}

static struct sonde_error *compare_event(struct comparison *comparison, uint32_t event)
{
	const struct profile_event *before = &comparison->profiles[BEFORE].events.items[event];
	struct diff_input inputs[SIDES] = { { &comparison->profiles[BEFORE], event },
					    { &comparison->profiles[AFTER] } };

	inputs[AFTER].event = diff_match_event(inputs[BEFORE], &comparison->profiles[AFTER]);
	if (inputs[AFTER].event == NO_EVENT) {
		notes_warn(comparison->notes, "%s was recorded only before", before->name);
		return NULL;
	}

	const struct profile_event *after =
		&comparison->profiles[AFTER].events.items[inputs[AFTER].event];
	if (strcmp(before->name, after->name) != 0)
		notes_warn(comparison->notes, "comparing %s before with %s after", before->name,
			   after->name);
	if (before->has_stacks != after->has_stacks &&
	    (comparison->children || comparison->options->draws_stacks))
		notes_warn(comparison->notes,
			   "only one recording has stacks, so callers do not compare");
	TRY(vec_resize(&comparison->diffs, comparison->diffs.count + 1));
	return diff_build(inputs, vec_last(&comparison->diffs));
}

static struct sonde_error *compare_recordings(struct comparison *comparison)
{
	CLEANUP(vec_free) u32_vec events = { 0 }, later_events = { 0 };
	bool has_samples = false;

	TRY(read_recordings(comparison));
	TRY(event_choose(&comparison->profiles[BEFORE], comparison->options->event, &events));
	if (comparison->options->draws_stacks)
		event_keep_one(&comparison->profiles[BEFORE], &events, comparison->notes);
	vec_for_each (event, &events)
		TRY(compare_event(comparison, *event));
	TRY(event_choose(&comparison->profiles[AFTER], NULL, &later_events));
	vec_for_each (event, &later_events)
		if (diff_match_event((struct diff_input){ &comparison->profiles[AFTER], *event },
				     &comparison->profiles[BEFORE]) == NO_EVENT)
			notes_warn(comparison->notes, "%s was recorded only after",
				   comparison->profiles[AFTER].events.items[*event].name);
	if (!comparison->diffs.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "the recordings have no event in common");

	vec_for_each (diff, &comparison->diffs) {
		has_samples |= diff->tree.tree.nodes.count > 1;
		if (!isnan(comparison->limit_percent))
			gate_judge_diff(&comparison->gate, diff);
	}
	if (!has_samples)
		return error_new(SONDE_ERROR_NOT_FOUND, "neither recording has samples%s",
				 comparison->options->is_filtered ? " that pass the filters" : "");
	return NULL;
}

static struct sonde_error *compare_inputs(struct comparison *comparison)
{
	const char *const *paths = comparison->paths;

	/* A pipe cannot be looked into, so it is taken to be like the other file. */
	if (!stat_file_recognize(paths[BEFORE]) && !stat_file_recognize(paths[AFTER]))
		return compare_recordings(comparison);
	for (enum side side = 0; side < SIDES; side++)
		if (!stat_file_recognize(paths[side]) && file_is_regular(paths[side]))
			return error_new(
				SONDE_ERROR_USAGE,
				"%s is JSON, and %s is not\n"
				"give two recordings, or two files from 'sonde stat -o FILE.json'",
				paths[side == BEFORE ? AFTER : BEFORE], paths[side]);
	return compare_counts(comparison);
}

struct sonde_error *comparison_build(struct comparison *comparison,
				     const struct comparison_options *options, struct notes *notes)
{
	comparison->options = options;
	comparison->notes = notes;
	comparison->gate = (struct gate){ comparison->limit_percent, notes };
	for (enum side side = 0; side < SIDES; side++)
		comparison->recording_notes[side] = (struct notes)NOTES_INIT;
	TRY(compare_inputs(comparison));
	TRY(buffer_check(&comparison->gate.regressions));
	comparison->has_regression = comparison->gate.regressions.bytes.count;
	if (comparison->gate.doubt)
		comparison->limit_percent = NAN;
	return notes_list(notes, &comparison->warnings);
}

void comparison_free(struct comparison *comparison)
{
	buffer_free(&comparison->gate.regressions);
	vec_for_each (diff, &comparison->diffs)
		diff_free(diff);
	vec_free(&comparison->diffs);
	vec_free(&comparison->counts);
	vec_free(&comparison->warnings);
	for (enum side side = 0; side < SIDES; side++) {
		stat_file_free(&comparison->files[side]);
		profile_free(&comparison->profiles[side]);
		recording_close(comparison->recordings[side]);
		notes_free(&comparison->recording_notes[side]);
	}
}
