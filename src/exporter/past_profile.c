#include "exporter/past_profile.h"

#include "base/parse.h"
#include "replay/labels.h"
#include "views/report/output/formats.h"

/* As milliseconds this is in 1973, and as seconds in 5138. */
#define LEAST_MILLISECONDS UINT64_C(100000000000)

enum {
	TIME_BYTES = 64
};

bool past_request_is_meant(const struct http_request *request)
{
	static const char *const names[] = { "from", "to", "job", "pod", "label", "format" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (http_parameter(request, names[i]))
			return true;
	return false;
}

/* Without its zone, a time would be taken as the node's, which the client may not know. */
static bool parse_time(const char *text, uint64_t *time_ns)
{
	uint64_t instants_ns[TIME_OF_DAY_INSTANTS];
	char copy[TIME_BYTES];
	struct time_of_day time;

	if (!text[strspn(text, "0123456789")])
		return parse_duration(text,
				      strtoull(text, NULL, 10) < LEAST_MILLISECONDS ? NS_PER_SECOND
										    : NS_PER_MS,
				      time_ns);
	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return false;

	/* In a query, a plus sign that was not escaped arrives as a space. */
	char *colon = strchr(copy, ':'), *space = colon ? strchr(colon, ' ') : NULL;

	if (space)
		*space = '+';
	if (!time_of_day_parse(copy, &time) || !time.has_date || !time.has_offset ||
	    !time_of_day_instants(&time, 0, 0, instants_ns))
		return false;
	*time_ns = instants_ns[0];
	return true;
}

static struct sonde_error *parse_range(struct sample_filter *filter,
				       const struct http_request *request)
{
	const char *from = http_parameter(request, "from"), *to = http_parameter(request, "to");

	if (http_parameter(request, "seconds"))
		return error_new(
			SONDE_ERROR_USAGE,
			"seconds is for a profile that is taken now, and goes only with cgroup");
	if (!from || !parse_time(from, &filter->start_ns) ||
	    (to && !parse_time(to, &filter->end_ns)))
		return error_new(
			SONDE_ERROR_USAGE,
			"from, and any to, must be seconds or milliseconds since 1970, or times such as "
			"2026-03-01T03:00:00Z");
	if (to && filter->end_ns <= filter->start_ns)
		return error_new(SONDE_ERROR_USAGE, "to must be later than from");
	return NULL;
}

static struct sonde_error *parse_label(struct past_request *past, const char *text)
{
	char *value = arena_strdup(&past->arena, text);
	struct label_key *key = arena_alloc(&past->arena, sizeof(*key));

	if (!value || !key)
		return error_no_memory();
	if (!label_key_find(strsep(&value, "="), key) || key->source != LABEL_FROM_JOB || !value ||
	    equal_string(key->name, JOB_LABEL_HOST))
		return error_new(SONDE_ERROR_USAGE,
				 "label must be NAME=VALUE, with the name of a job's label");
	return vec_push(&past->filter.jobs.labels, (struct job_label){ key->name, value });
}

static struct sonde_error *parse_jobs(struct past_request *past, const struct http_request *request)
{
	const char *cgroup = http_parameter(request, "cgroup"),
		   *id = http_parameter(request, "job");
	const char *pod = http_parameter(request, "pod"), *label = http_parameter(request, "label");
	struct job_choice *jobs = &past->filter.jobs;

	if (cgroup && !(cgroup = job_choice_tidy_cgroup(cgroup, &past->arena)))
		return error_no_memory();
	if (cgroup)
		TRY(vec_push(&jobs->cgroups, cgroup));
	if (id)
		TRY(vec_push(&jobs->ids, id));
	if (pod)
		TRY(vec_push(&jobs->pods, pod));
	return label ? parse_label(past, label) : NULL;
}

struct sonde_error *past_request_parse(struct past_request *past,
				       const struct http_request *request, const char *host)
{
	const char *format = http_parameter(request, "format") ?: "pprof";
	static const char *const names[] = { "from",   "to",    "job",    "pod",
					     "cgroup", "label", "format", "seconds" };

	/* To pass over a misspelt one would give the whole node's profile for that of a job. */
	struct sonde_error *error = http_check_parameters(request, names, ARRAY_SIZE(names));
	if (error)
		return error_advise(
			error,
			"give at most one each of from, to, job, pod, cgroup, label and format");
	past->wants_page = equal_string(format, "html");
	if (!past->wants_page && !equal_string(format, "pprof"))
		return error_new(SONDE_ERROR_USAGE, "format must be pprof or html");
	TRY(parse_range(&past->filter, request));
	TRY(parse_jobs(past, request));
	return vec_push(&past->filter.jobs.labels, (struct job_label){ JOB_LABEL_HOST, host });
}

void past_request_free(struct past_request *past)
{
	job_choice_free(&past->filter.jobs);
	arena_free(&past->arena);
}

static struct report_format find_format(const char *name)
{
	size_t index = 0;

	while (!equal_string(report_format_names[index], name))
		index++;
	return report_format_at(index);
}

static void report_free(struct report *report)
{
	vec_free(&report->events);
}

struct sonde_error *past_profile_write(const char *folder, const struct past_request *past,
				       FILE *stream)
{
	struct report_request request = { find_format(past->wants_page ? "html" : "pprof"),
					  .inline_frames = true, .filter = past->filter,
					  .jobs = 1 };
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	/* A job chooses the paths of its sources, and they are not the exporter's to give away. */
	CLEANUP(report_free) struct report report = { .path = folder, .annotate.no_source = true };

	TRY(recording_open(&(struct recording_options){ folder, .notes = &notes, .jobs = 1,
							.filter = &request.filter },
			   &recording));
	TRY(report_prepare(&report, &request, recording, &profile));
	return request.format.write(stream, &report);
}
