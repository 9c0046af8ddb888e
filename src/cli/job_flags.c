#include "cli/job_flags.h"

#include "base/words.h"

static struct sonde_error *add_items(struct filter_options *options, string_vec *items,
				     const char *list, const char *noun)
{
	char *rest = arena_strdup(&options->names, list);
	size_t known = items->count;

	options->active = true;
	if (!rest)
		return error_no_memory();
	for (const char *item; (item = words_next(&rest, ","));)
		if (*item)
			TRY(vec_push(items, item));
	if (items->count == known)
		return error_new(SONDE_ERROR_USAGE, "no %s is given", noun);
	return NULL;
}

/* It is no list, as a cgroup's name may have a comma. */
static struct sonde_error *parse_cgroup(const char *value, void *field)
{
	struct filter_options *options = field;
	const char *cgroup = job_choice_tidy_cgroup(value, &options->names);

	options->active = true;
	if (!*value)
		return error_new(SONDE_ERROR_USAGE, "no cgroup is given");
	return cgroup ? vec_push(&options->filter.jobs.cgroups, cgroup) : error_no_memory();
}

static struct sonde_error *parse_ids(const char *value, void *field)
{
	struct filter_options *options = field;

	return add_items(options, &options->filter.jobs.ids, value, "job");
}

static struct sonde_error *parse_pods(const char *value, void *field)
{
	struct filter_options *options = field;

	return add_items(options, &options->filter.jobs.pods, value, "pod");
}

const struct flag job_flags[] = {
	FILTER_FLAG(0, "cgroup", "PATH", "only this cgroup, with all below it; may be repeated",
		    parse_cgroup),
	FILTER_FLAG(0, "job", "IDS",
		    "only these jobs of the exporter's: a Slurm job, a container, a service",
		    parse_ids),
	FILTER_FLAG(0, "pod", "PODS", "only these pods, each as NAME or NAMESPACE/NAME",
		    parse_pods),
	{ 0 },
};
