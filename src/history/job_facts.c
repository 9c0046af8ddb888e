#include "history/job_facts.h"

#include "perfdata/build.h"

static void append_escaped(struct buffer *out, const char *value)
{
	for (; *value; value++) {
		if (*value == '\n' || *value == '\\')
			buffer_append(out, "\\", 1);
		buffer_append(out, *value == '\n' ? "n" : value, 1);
	}
}

void job_fact_build(struct buffer *out, const struct job_fact *job)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };

	for (size_t i = 0; i < job->label_count; i++) {
		buffer_printf(&lines, "%s=", job->labels[i].name);
		append_escaped(&lines, job->labels[i].value);
		buffer_append(&lines, "\n", 1);
	}
	out->failed |= lines.failed;
	build_fact(out, FACT_JOB, buffer_string(&lines));
}

const char *job_fact_label(const struct job_fact *job, const char *name)
{
	for (size_t i = 0; i < job->label_count; i++)
		if (equal_string(job->labels[i].name, name))
			return job->labels[i].value;
	return NULL;
}

bool cgroup_is_within(const char *path, const char *ancestor)
{
	size_t length = equal_string(ancestor, "/") ? 0 : strlen(ancestor);

	return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}

static void unescape(char *value)
{
	char *out = value;

	for (const char *in = value; *in; in++) {
		bool is_escaped = in[0] == '\\' && in[1];

		in += is_escaped;
		*out++ = *in;
		if (is_escaped && *in == 'n')
			out[-1] = '\n';
	}
	*out = '\0';
}

/* A fact with no cgroup yields a job with none. */
static struct sonde_error *parse(const char *text, struct arena *arena, struct job_fact *job)
{
	CLEANUP(vec_free) VEC(struct job_label) labels = { 0 };
	char *rest = arena_strdup(arena, text);

	if (!rest)
		return error_no_memory();
	for (char *value; (value = strsep(&rest, "\n"));) {
		const char *name = strsep(&value, "=");

		if (!value || !*value)
			continue;
		unescape(value);
		TRY(vec_push(&labels, (struct job_label){ name, value }));
	}
	*job = (struct job_fact){ .label_count = labels.count };
	if (!labels.count)
		return NULL;
	job->labels = arena_copy(arena, labels.items, labels.count * sizeof(*labels.items));
	if (!job->labels)
		return error_no_memory();
	job->cgroup = job_fact_label(job, JOB_LABEL_CGROUP);
	return NULL;
}

static struct sonde_error *add(struct job_facts *facts, const char *text)
{
	struct job_fact job = { 0 };
	uint32_t id;

	TRY(parse(text, &facts->index.arena, &job));
	if (!job.cgroup || *job.cgroup != '/')
		return NULL;
	TRY(vec_reserve(&facts->jobs, 1));
	TRY(intern_bytes(&facts->index.cgroups, job.cgroup, strlen(job.cgroup), &id));
	facts->jobs.items[id] = job;
	facts->jobs.count = facts->index.cgroups.strings.count;
	return NULL;
}

struct sonde_error *job_facts_read(struct job_facts *facts, const struct meta *meta)
{
	for (size_t *next = &facts->index.next_fact; *next < meta->facts.count; ++*next)
		if (equal_string(meta->facts.items[*next].key, FACT_JOB))
			TRY(add(facts, meta->facts.items[*next].value));
	return NULL;
}

const struct job_fact *job_facts_find(const struct job_facts *facts, struct slice path)
{
	const uint32_t *id = slice_map_find(&facts->index.cgroups.ids, path);

	return id ? &facts->jobs.items[*id] : NULL;
}

const char *job_facts_label(const struct job_facts *facts, const char *path, const char *name)
{
	for (size_t length = strlen(path); length; length--) {
		/* The first character alone is the root. */
		if (length > 1 && path[length] && path[length] != '/')
			continue;

		const struct job_fact *job = job_facts_find(facts, (struct slice){ path, length });
		const char *value = job ? job_fact_label(job, name) : NULL;

		if (value)
			return value;
	}
	return NULL;
}

void job_facts_free(struct job_facts *facts)
{
	vec_free(&facts->jobs);
	intern_table_free(&facts->index.cgroups);
	arena_free(&facts->index.arena);
}
