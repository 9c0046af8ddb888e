#include "history/query/job_choice.h"

#include "base/text.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

enum {
	/* Docker and Podman show this much of a container's ID. */
	SHORT_ID_LENGTH = 12,
	CONTAINER_ID_LENGTH = 64,
	LISTED_JOBS = 30,
};

const char *job_place_label(const struct job_place *place, const char *name)
{
	if (equal_string(name, JOB_LABEL_HOST))
		return place->host;
	return place->cgroup ? job_facts_label(place->facts, place->cgroup, name) : NULL;
}

const char *job_choice_tidy_cgroup(const char *typed, struct arena *arena)
{
	if (cgroup_is_within(typed, CGROUP_MOUNT))
		typed += strlen(CGROUP_MOUNT);

	char *tidy = arena_printf(arena, "/%s", typed);
	size_t length = 1;

	if (!tidy)
		return NULL;
	for (; *typed; typed++)
		if (*typed != '/' || tidy[length - 1] != '/')
			tidy[length++] = *typed;
	tidy[length - (length > 1 && tidy[length - 1] == '/')] = '\0';
	return tidy;
}

static bool is_same(const char *a, const char *b)
{
	return a && b ? equal_string(a, b) : a == b;
}

static bool is_in_cgroup(const struct job_place *place, const char *cgroup)
{
	return cgroup_is_within(place->cgroup, cgroup);
}

static bool id_fits(const char *id, const char *typed)
{
	return equal_string(id, typed) ||
	       (strlen(typed) >= SHORT_ID_LENGTH && text_starts_with(id, typed) &&
		strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH);
}

static bool is_in_job(const struct job_place *place, const char *typed)
{
	const char *path = place->cgroup;

	for (size_t length = strlen(path); length; length--) {
		/* The first character alone is the root. */
		if (length > 1 && path[length] && path[length] != '/')
			continue;

		const struct job_fact *job =
			job_facts_find(place->facts, (struct slice){ path, length });
		const char *id = job ? job_fact_label(job, JOB_LABEL_ID) : NULL;

		if (id && id_fits(id, typed))
			return true;
	}
	return false;
}

static bool is_in_pod(const struct job_place *place, const char *typed)
{
	const char *slash = strchr(typed, '/'), *name = job_place_label(place, JOB_LABEL_POD);

	if (!slash)
		return is_same(name, typed) ||
		       is_same(job_place_label(place, JOB_LABEL_POD_UID), typed);
	return is_same(name, slash + 1) &&
	       equal_slice(slice_of(job_place_label(place, JOB_LABEL_NAMESPACE) ?: ""),
			   (struct slice){ typed, slash - typed });
}

static bool fits_any(const struct job_place *place, const string_vec *wanted,
		     bool (*fits)(const struct job_place *place, const char *item))
{
	vec_for_each (item, wanted)
		if (place->cgroup && fits(place, *item))
			return true;
	return !wanted->count;
}

static bool accepts_value(const struct job_choice *choice, const char *name, const char *value)
{
	bool is_named = false;

	vec_for_each (label, &choice->labels) {
		if (!equal_string(label->name, name))
			continue;
		if (is_same(label->value, value))
			return true;
		is_named = true;
	}
	return !is_named;
}

bool job_choice_accepts(const struct job_choice *choice, const struct job_place *place)
{
	vec_for_each (label, &choice->labels)
		if (!accepts_value(choice, label->name, job_place_label(place, label->name)))
			return false;
	return fits_any(place, &choice->cgroups, is_in_cgroup) &&
	       fits_any(place, &choice->ids, is_in_job) &&
	       fits_any(place, &choice->pods, is_in_pod);
}

/* A sample has the labels of the innermost job that it is in, or none. */
bool job_choice_may_accept(const struct job_choice *choice, const char *host,
			   const struct job_facts *facts)
{
	vec_for_each (job, &facts->jobs) {
		if (job_choice_accepts(choice, &(struct job_place){ host, job->cgroup, facts }))
			return true;
		vec_for_each (cgroup, &choice->cgroups)
			if (cgroup_is_within(*cgroup, job->cgroup) &&
			    job_choice_accepts(choice, &(struct job_place){ host, *cgroup, facts }))
				return true;
	}
	return job_choice_accepts(choice, &(struct job_place){ host, NULL, facts });
}

bool job_choice_accepts_host(const struct job_choice *choice, const char *host)
{
	return accepts_value(choice, JOB_LABEL_HOST, host);
}

static void describe_list(const char *noun, const string_vec *items, const char **joint,
			  struct buffer *text)
{
	vec_for_each (item, items) {
		if (item == items->items)
			buffer_printf(text, "%s%s %s", *joint, noun, *item);
		else
			buffer_printf(text, " or %s", *item);
		*joint = ", ";
	}
}

void job_choice_describe(const struct job_choice *choice, struct buffer *text)
{
	const char *joint = "";

	describe_list("cgroup", &choice->cgroups, &joint, text);
	describe_list("job", &choice->ids, &joint, text);
	describe_list("pod", &choice->pods, &joint, text);
	vec_for_each (label, &choice->labels) {
		buffer_printf(text, "%s%s%s%s", joint, label->value ? label->name : "no ",
			      label->value ? "=" : "", label->value ?: label->name);
		joint = ", ";
	}
}

struct sonde_error *job_list_add(struct intern_table *list, const char *host,
				 const struct job_facts *facts)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };
	const char *kept;

	vec_for_each (job, &facts->jobs) {
		buffer_clear(&line);
		buffer_append_string(&line, job->cgroup);
		for (size_t i = 0; i < job->label_count; i++)
			if (!equal_string(job->labels[i].name, JOB_LABEL_CGROUP))
				buffer_printf(&line, " %s=%s", job->labels[i].name,
					      job->labels[i].value);
		if (host)
			buffer_printf(&line, " " JOB_LABEL_HOST "=%s", host);
		TRY(buffer_check(&line));
		/* A value must not pass for a line of its own. */
		for (char *end = line.bytes.items; (end = strchr(end, '\n'));)
			*end = ' ';
		TRY(intern_string(list, buffer_string(&line), &kept));
	}
	return NULL;
}

struct sonde_error *job_choice_refuse(const struct job_choice *choice, const char *input,
				      const struct intern_table *list)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	size_t count = list->strings.count;

	job_choice_describe(choice, &text);
	buffer_append_string(&text, count ? "\nit has these jobs:" : "\nit has no jobs at all");
	for (size_t i = 0; i < MIN(count, (size_t)LISTED_JOBS); i++)
		buffer_printf(&text, "\n  %s", list->strings.items[i]);
	if (count > LISTED_JOBS)
		buffer_printf(&text, "\nand %zu more; 'sonde report --sort id,cgroup' shows all",
			      count - LISTED_JOBS);
	if (text.failed)
		return error_no_memory();
	return error_new(SONDE_ERROR_NOT_FOUND, "%s has no samples of %s", input,
			 buffer_string(&text));
}

struct sonde_error *job_choice_add(struct job_choice *to, const struct job_choice *from)
{
	TRY(vec_append(&to->cgroups, from->cgroups.items, from->cgroups.count));
	TRY(vec_append(&to->ids, from->ids.items, from->ids.count));
	TRY(vec_append(&to->pods, from->pods.items, from->pods.count));
	return vec_append(&to->labels, from->labels.items, from->labels.count);
}

void job_choice_free(struct job_choice *choice)
{
	vec_free(&choice->cgroups);
	vec_free(&choice->ids);
	vec_free(&choice->pods);
	vec_free(&choice->labels);
}
