#include "exporter/push/batch.h"

#include <ctype.h>
#include <inttypes.h>

#include "exporter/push/naming.h"
#include "format/gzip.h"
#include "replay/recording.h"
#include "views/report/output/pprof.h"

/*
 * By default Pyroscope takes 16,000 stacks in a profile, and bursts of 2 MiB before compression.
 * What is larger than a burst is never accepted.
 */
enum {
	PART_LIMIT_STACKS = 16000,
	PART_LIMIT_BYTES = 1 << 20,
};

struct batch_builder {
	const struct layout_file *file;
	const struct profile *profile;
	struct naming naming;
	struct batch *batch;
};

typedef VEC(struct profile_entry) entry_vec;

void batch_free(struct batch *batch)
{
	vec_for_each (job, &batch->jobs) {
		vec_for_each (part, &job->parts)
			buffer_free(part);
		vec_free(&job->parts);
	}
	vec_free(&batch->jobs);
	arena_free(&batch->arena);
}

static const struct job_fact *find_innermost_job(const struct job_facts *jobs, const char *cgroup)
{
	const char *path = cgroup ? job_facts_label(jobs, cgroup, JOB_LABEL_CGROUP) : NULL;

	return path ? job_facts_find(jobs, slice_of(path)) : NULL;
}

static int compare_entries(const void *first, const void *second)
{
	const struct profile_entry *a = first, *b = second;

	return COMPARE(a->labels, b->labels) ?: COMPARE(a->node, b->node);
}

/* Yields an entry for each job and stack, in that order, with the job's index for its labels. */
static struct sonde_error *gather_stacks(const struct profile *profile,
					 const struct job_facts *jobs, entry_vec *stacks)
{
	size_t kept = 0;

	vec_for_each (entry, &profile->entries) {
		const struct job_fact *job =
			find_innermost_job(jobs, profile->label_values.items[entry->labels]);

		if (job && profile->events.items[entry->event].is_clock)
			TRY(vec_push(stacks, (struct profile_entry){
						     .event = stacks->count ? stacks->items->event
									    : entry->event,
						     .node = entry->node,
						     .weight = entry->weight,
						     .labels = job - jobs->jobs.items }));
	}
	vec_sort(stacks, compare_entries);
	vec_for_each (stack, stacks) {
		if (kept && !compare_entries(&stacks->items[kept - 1], stack))
			weight_add(&stacks->items[kept - 1].weight, stack->weight);
		else
			stacks->items[kept++] = *stack;
	}
	stacks->count = kept;
	return NULL;
}

static uint64_t end_of(const struct layout_file *file)
{
	return layout_minute_s(file->start_s) + LAYOUT_FILE_SECONDS;
}

static struct sonde_error *make_target(const struct batch_builder *builder, const char *name,
				       struct batch_job *job)
{
	CLEANUP(buffer_free) struct buffer target = { 0 };

	buffer_printf(&target,
		      "/ingest?format=pprof&spyName=sonde&from=%" PRIu64 "&until=%" PRIu64 "&name=",
		      builder->file->start_s, end_of(builder->file));
	for (; *name; name++) {
		if (isalnum((unsigned char)*name) || strchr("-._", *name))
			buffer_append(&target, name, 1);
		else
			buffer_printf(&target, "%%%02X", (unsigned char)*name);
	}
	TRY(buffer_check(&target));
	job->target = arena_strdup(&builder->batch->arena, buffer_string(&target));
	return job->target ? NULL : error_no_memory();
}

/* Takes as many of the excerpt's stacks as fit in one part, and leaves their number in it. */
static struct sonde_error *add_part(struct pprof_excerpt *excerpt, struct batch_job *job)
{
	CLEANUP(buffer_free) struct buffer message = { 0 };

	excerpt->count = MIN(excerpt->count, PART_LIMIT_STACKS);
	for (;; excerpt->count /= 2) {
		TRY(pprof_encode_excerpt(excerpt, &message));
		if (message.bytes.count <= PART_LIMIT_BYTES || excerpt->count == 1)
			break;
	}
	TRY(vec_resize(&job->parts, job->parts.count + 1));
	return gzip_compress(&message, vec_last(&job->parts));
}

static struct sonde_error *add_job(const struct batch_builder *builder,
				   const struct profile_entry *first,
				   const struct profile_entry *end)
{
	const struct layout_file *file = builder->file;
	struct batch_job *job = &builder->batch->jobs.items[first->labels];
	const struct job_fact *fact = &builder->naming.jobs->jobs.items[first->labels];
	CLEANUP(series_name_free) struct series_name name = { 0 };
	struct pprof_excerpt excerpt = {
		.profile = builder->profile,
		.entries = first,
		.start_wall_ns = file->start_s * NS_PER_SECOND,
		.duration_ns = (end_of(file) - file->start_s) * NS_PER_SECOND,
		.labels = &name.sample_labels,
	};

	job->cgroup = arena_strdup(&builder->batch->arena, fact->cgroup);
	if (!job->cgroup)
		return error_no_memory();
	TRY(naming_make(&builder->naming, fact, &name));
	TRY(make_target(builder, buffer_string(&name.text), job));
	for (; excerpt.entries < end; excerpt.entries += excerpt.count) {
		excerpt.count = end - excerpt.entries;
		TRY(add_part(&excerpt, job));
		/* Parts of the same millisecond would be dropped as duplicates. */
		excerpt.start_wall_ns += NS_PER_MS;
	}
	return NULL;
}

struct sonde_error *batch_build(int fd, const struct layout_file *file,
				const struct push_settings *settings, struct batch *batch)
{
	/* Lines would take debug info, which is slow to read, and may not be there next time. */
	struct sample_options needs = { .jobs = 1, .labels = { "cgroup" }, .label_count = 1 };
	struct layout_name name = layout_name_of(file);
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(job_facts_free) struct job_facts jobs = { 0 };
	CLEANUP(vec_free) entry_vec stacks = { 0 };
	struct batch_builder builder = {
		file, &profile, { settings, file->host.text, &jobs }, batch
	};

	TRY(recording_open(&(struct recording_options){ name.text, fd, .notes = &notes, .jobs = 1 },
			   &recording));
	TRY(profile_build(recording, &needs, &profile));
	TRY(job_facts_read(&jobs, recording->meta));
	TRY(gather_stacks(&profile, &jobs, &stacks));
	TRY(vec_resize(&batch->jobs, jobs.jobs.count));
	for (size_t first = 0, end = 0; first < stacks.count; first = end) {
		while (end < stacks.count && stacks.items[end].labels == stacks.items[first].labels)
			end++;
		TRY(add_job(&builder, stacks.items + first, stacks.items + end));
	}
	return NULL;
}
