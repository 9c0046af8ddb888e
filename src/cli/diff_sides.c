#include "cli/diff_sides.h"

#include <strings.h>

#include "cli/job_flags.h"

static struct sonde_error *add_label(struct diff_side *side, const char *word, const char *equals)
{
	size_t length = equals - word;

	for (const struct flag *flag = job_flags; flag->name; flag++)
		if (strlen(flag->name) == length && strncasecmp(flag->name, word, length) == 0)
			return flag->parse(equals + 1, &side->own);
	TRY(filter_parse_label(word, &side->own));
	if (side->own.filter.labels.count)
		return error_new(SONDE_ERROR_USAGE, "'%s' is no label of a job; give it to --label",
				 word);
	return NULL;
}

struct sonde_error *diff_side_add(struct diff_side *side, const char *word)
{
	const char *equals = strchr(word, '=');

	if (equals)
		return add_label(side, word, equals);
	if (side->has_time)
		return error_new(SONDE_ERROR_USAGE, "a side has one range, and '%s' is a second",
				 word);
	side->has_time = true;
	if (!strpbrk(word, ",:-%"))
		return error_new(
			SONDE_ERROR_USAGE,
			"'%s' is neither a range such as 03:00,03:05 nor a job such as job=%s",
			word, word);
	return filter_parse_time(word, &side->own);
}

struct sonde_error *diff_side_combine(struct diff_side *side, const struct sample_filter *common)
{
	TRY(job_choice_add(&side->own.filter.jobs, &common->jobs));
	side->filter = *common;
	side->filter.jobs = side->own.filter.jobs;
	if (side->has_time)
		filter_copy_time(&side->filter, &side->own.filter);
	return NULL;
}

void diff_side_free(struct diff_side *side)
{
	filter_options_free(&side->own);
}
