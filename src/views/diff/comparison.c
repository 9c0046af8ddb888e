#include "views/diff/comparison.h"

#include "base/file.h"
#include "base/temporary.h"
#include "views/diff/recordings.h"

enum {
	/* For each command, if there is time. A short one is repeated until a recording lasts this
	 * long. */
	TRIAL_RECORDINGS = 4,
	TRIAL_RECORDING_NS = 500 * NS_PER_MS,
};

static struct sonde_error *compare_counts(struct comparison *comparison)
{
	const char *event = comparison->options->event;

	if (comparison->options->draws_stacks || comparison->options->is_filtered)
		return error_new(SONDE_ERROR_USAGE,
				 "counts have no stacks to draw or filter; recordings have");
	if (comparison->options->key || comparison->computation.method)
		return error_new(SONDE_ERROR_USAGE,
				 "-s and -c are for recordings, and not for counts");
	for (enum side side = 0; side < SIDES; side++) {
		if (comparison->options->paths[side].count > 1)
			return error_new(SONDE_ERROR_USAGE,
					 "counts come in one file a side\n"
					 "'sonde stat -r' puts several runs in it");
		TRY(stat_file_read(comparison->options->paths[side].items[0],
				   &comparison->files[side]));
		if (comparison->files[side].exit_status)
			notes_warn(comparison->notes, "%s: the command ended with status %d",
				   side_name(side), comparison->files[side].exit_status);
		if (comparison->files[side].series.items[0].runs.count < 2)
			TRY(vec_push(&comparison->files[side].warnings,
				     "one run says nothing of the noise\nrepeat it with stat -r"));
	}
	sides_warn(comparison->notes, (string_vec[]){ comparison->files[BEFORE].warnings,
						      comparison->files[AFTER].warnings });
	TRY(stat_diff_build(comparison->files, event, comparison->notes, &comparison->counts));
	if (!comparison->counts.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s was not counted in both files",
				 event ?: ELAPSED_EVENT);
	if (!isnan(comparison->limit_percent))
		gate_judge_counts(&comparison->gate, comparison->files, &comparison->counts, event);
	return NULL;
}

static struct sonde_error *compare_recordings(struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (path, &comparison->options->paths[side])
			TRY(vec_push(&comparison->recordings[side],
				     (struct compared_recording){ *path }));
	TRY(recordings_diff(comparison, comparison->options->event, 1));
	vec_for_each (diff, &comparison->diffs)
		if (!isnan(comparison->limit_percent))
			gate_judge_diff(&comparison->gate, diff);
	return NULL;
}

static struct sonde_error *compare_files(struct comparison *comparison)
{
	const string_vec *paths = comparison->options->paths;
	const char *counts = NULL, *other = NULL;

	for (enum side side = 0; side < SIDES; side++) {
		/* A pipe cannot be looked into, so it is taken to be like the other files. */
		vec_for_each (path, &paths[side]) {
			if (stat_file_recognize(*path))
				counts = *path;
			else if (file_is_regular(*path))
				other = *path;
		}
		comparison->titles[side] =
			paths[side].count == 1
				? paths[side].items[0]
				: arena_printf(&comparison->strings, "%s and %zu more",
					       paths[side].items[0], paths[side].count - 1);
		if (!comparison->titles[side])
			return error_no_memory();
	}
	if (counts && other)
		return error_new(SONDE_ERROR_USAGE,
				 "%s is JSON, and %s is not\n"
				 "give two recordings, or two files from 'sonde stat -o FILE.json'",
				 counts, other);
	return counts ? compare_counts(comparison) : compare_recordings(comparison);
}

/* Sampling slows a program, so these runs are apart from the ones that are judged. */
static struct sonde_error *explain_trial(struct comparison *comparison,
					 const struct trial_options *options,
					 const struct stat_diff_row *row)
{
	const double *elapsed_ns = comparison->trial.elapsed_ns;
	unsigned int repeats =
		ceil(TRIAL_RECORDING_NS / MAX(elapsed_ns[BEFORE], elapsed_ns[AFTER]));
	double round_ns = repeats * (elapsed_ns[BEFORE] + elapsed_ns[AFTER]);
	size_t rounds = MIN(ceil((double)options->duration_ns / 2 / round_ns), TRIAL_RECORDINGS);

	for (size_t round = 0; round < rounds; round++) {
		notes_progress(comparison->notes, "Recording", round, rounds);
		for (size_t turn = 0; turn < SIDES; turn++) {
			enum side side = (round + turn) % SIDES;

			TRY(vec_push(&comparison->recordings[side],
				     (struct compared_recording){ "a recording" }));

			int *fd = &vec_last(&comparison->recordings[side])->fd;

			TRY(temporary_open(fd));
			TRY(trial_record(options, side, row, repeats, *fd));
		}
	}
	return recordings_diff(comparison, NULL, repeats);
}

static void free_diffs(struct comparison *comparison)
{
	vec_for_each (diff, &comparison->diffs)
		diff_free(diff);
	vec_free(&comparison->diffs);
}

static struct sonde_error *compare_commands(struct comparison *comparison)
{
	const struct comparison_options *wanted = comparison->options;
	struct trial_options options = { { wanted->commands[BEFORE], wanted->commands[AFTER] },
					 wanted->machine,
					 wanted->event,
					 comparison->limit_percent,
					 wanted->duration_ns,
					 comparison->notes };
	struct trial *trial = &comparison->trial;

	memcpy(comparison->titles, wanted->commands, sizeof(comparison->titles));
	TRY(trial_run(trial, &options));
	TRY(vec_append(&comparison->counts, trial->rows.items, trial->rows.count));
	if (!isnan(comparison->limit_percent))
		gate_judge_trial(&comparison->gate, trial);

	const struct stat_diff_row *changed = trial_find_change(trial, comparison->limit_percent);

	if (!wanted->draws_stacks && (!changed || trial->end == TRIAL_INTERRUPTED))
		return NULL;

	struct sonde_error *error =
		explain_trial(comparison, &options, changed ?: trial->rows.items);

	notes_progress(comparison->notes, NULL, 0, 0);
	if (!error || wanted->draws_stacks)
		return error;
	free_diffs(comparison);
	notes_demote(comparison->notes, error_wrap(error, "cannot show which functions changed"));
	return NULL;
}

struct sonde_error *comparison_build(struct comparison *comparison,
				     const struct comparison_options *options, struct notes *notes)
{
	comparison->options = options;
	comparison->notes = notes;
	comparison->gate = (struct gate){ comparison->limit_percent, notes };
	TRY(options->commands[BEFORE] ? compare_commands(comparison) : compare_files(comparison));
	TRY(buffer_check(&comparison->gate.regressions));
	comparison->has_regression = comparison->gate.regressions.bytes.count;
	if (comparison->gate.doubt)
		comparison->limit_percent = NAN;
	return notes_list(notes, &comparison->warnings);
}

void comparison_free(struct comparison *comparison)
{
	buffer_free(&comparison->gate.regressions);
	free_diffs(comparison);
	vec_free(&comparison->counts);
	trial_free(&comparison->trial);
	vec_free(&comparison->warnings);
	arena_free(&comparison->strings);
	for (enum side side = 0; side < SIDES; side++) {
		stat_file_free(&comparison->files[side]);
		vec_for_each (one, &comparison->recordings[side]) {
			profile_free(&one->profile);
			recording_close(one->recording);
			notes_free(&one->notes);
			if (one->fd)
				closep(&one->fd);
		}
		vec_free(&comparison->recordings[side]);
	}
}
