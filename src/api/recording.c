/* The public face of the ordered driver. */
#include <sonde/recording.h>

#include "base/options.h"
#include "replay/sample_stream.h"

struct sample_frame {
	const struct named_site *site;
	const struct named_frame *named;
};

struct sample_label {
	const char *name;
	const char *value;
};

struct sonde_sample {
	const struct named_sample *named;
	const char *event;
	VEC(struct sample_frame) frames;
	VEC(struct sample_label) labels;
};

struct sonde_recording {
	struct notes notes;
	/* Holds the caller's strings, which are used long after the opening. */
	struct arena arena;
	struct sample_options needs;
	struct recording *recording;
	struct sample_stream *stream;
	struct sonde_sample sample;
	struct quality quality;
	bool has_ended;
};

DEFINE_CLEANUP(struct sonde_recording, sonde_recording_close)

static struct sonde_error *keep_string(struct arena *arena, const char **string)
{
	return *string && !(*string = arena_strdup(arena, *string)) ? error_no_memory() : NULL;
}

static struct sonde_error *choose_samples(struct sonde_recording *handle,
					  struct sonde_recording_options *options)
{
	struct sample_filter *filter = &handle->needs.filter;

	if (options->end_ns && options->end_ns < options->start_ns)
		return error_new(SONDE_ERROR_USAGE, "end_ns is before start_ns");
	filter->start_ns = options->start_ns;
	filter->end_ns = options->end_ns;
	if (options->cgroup) {
		const char *cgroup = job_choice_tidy_cgroup(options->cgroup, &handle->arena);

		TRY(cgroup ? vec_push(&filter->jobs.cgroups, cgroup) : error_no_memory());
	}
	TRY(keep_string(&handle->arena, &options->job));
	TRY(keep_string(&handle->arena, &options->pod));
	if (options->job)
		TRY(vec_push(&filter->jobs.ids, options->job));
	return options->pod ? vec_push(&filter->jobs.pods, options->pod) : NULL;
}

struct sonde_error *sonde_recording_open(const char *path,
					 const struct sonde_recording_options *given,
					 struct sonde_recording **result)
{
	struct sonde_recording_options options = { 0 };

	*result = NULL;
	if (!path)
		return error_new(SONDE_ERROR_USAGE, "the recording's path is null");
	TRY(options_copy(&options, sizeof(options), given));

	CLEANUP(sonde_recording_closep) struct sonde_recording *handle = malloc(sizeof(*handle));

	if (!handle)
		return error_no_memory();
	*handle = (struct sonde_recording){
		.notes = NOTES_INIT,
		.needs = { .jobs = options.jobs,
			   .detail = options.no_lines ? DETAIL_ADDRESSES : DETAIL_LINES,
			   .inline_frames = !options.no_inline,
			   .all_labels = !options.no_labels },
	};
	TRY(keep_string(&handle->arena, &options.symfs));
	TRY(keep_string(&handle->arena, &options.vmlinux));
	TRY(choose_samples(handle, &options));

	struct recording_options input = { .path = path,
					   .symfs = options.symfs,
					   .vmlinux = options.vmlinux,
					   .notes = &handle->notes,
					   .jobs = options.jobs,
					   .filter = &handle->needs.filter };

	TRY(recording_open(&input, &handle->recording));
	TRY(sample_stream_new(handle->recording, &handle->needs, &handle->stream));
	*result = TAKE(handle);
	return NULL;
}

void sonde_recording_close(struct sonde_recording *handle)
{
	if (!handle)
		return;
	quality_free(&handle->quality);
	vec_free(&handle->sample.frames);
	vec_free(&handle->sample.labels);
	sample_stream_freep(&handle->stream);
	recording_close(handle->recording);
	job_choice_free(&handle->needs.filter.jobs);
	arena_free(&handle->arena);
	notes_free(&handle->notes);
	free(handle);
}

static struct sonde_error *present(struct sonde_recording *handle, const struct named_sample *named)
{
	struct sonde_sample *sample = &handle->sample;
	const struct label_key *keys;
	size_t key_count = sample_stream_labels(handle->stream, &keys);

	sample->named = named;
	sample->event = handle->recording->meta->events.items[named->origin.event].name;
	sample->frames.count = sample->labels.count = 0;
	for (size_t i = 0; i < named->site_count; i++) {
		const struct named_site *site = named->sites[i];

		for (size_t level = 0; level < site->names.frame_count; level++)
			TRY(vec_push(&sample->frames,
				     (struct sample_frame){ site, &site->names.frames[level] }));
	}
	for (size_t i = 0; i < key_count; i++)
		if (named->labels[i])
			TRY(vec_push(&sample->labels,
				     (struct sample_label){ keys[i].name, named->labels[i] }));
	return NULL;
}

struct sonde_error *sonde_recording_next(struct sonde_recording *handle,
					 const struct sonde_sample **sample)
{
	const struct named_sample *named;

	*sample = NULL;
	if (handle->has_ended)
		return NULL;
	/* A stream that has failed is not read again. */
	handle->has_ended = true;
	TRY(sample_stream_next(handle->stream, &named));
	if (!named)
		return sample_stream_assess(handle->stream, &handle->quality);
	TRY(present(handle, named));
	handle->has_ended = false;
	*sample = &handle->sample;
	return NULL;
}

const char *sonde_recording_warning(const struct sonde_recording *handle, size_t index)
{
	return index < handle->quality.warnings.count ? handle->quality.warnings.items[index]
						      : NULL;
}

const char *sonde_sample_event(const struct sonde_sample *sample)
{
	return sample->event;
}

uint64_t sonde_sample_period(const struct sonde_sample *sample)
{
	return sample->named->period;
}

uint64_t sonde_sample_time_ns(const struct sonde_sample *sample)
{
	return sample->named->origin.time_ns;
}

uint64_t sonde_sample_start_ns(const struct sonde_sample *sample)
{
	return named_sample_interval(sample->named).start_ns;
}

int32_t sonde_sample_pid(const struct sonde_sample *sample)
{
	return sample->named->origin.pid;
}

int32_t sonde_sample_tid(const struct sonde_sample *sample)
{
	return sample->named->origin.tid;
}

int32_t sonde_sample_cpu(const struct sonde_sample *sample)
{
	return sample->named->origin.cpu == NO_CPU ? -1 : (int32_t)sample->named->origin.cpu;
}

const char *sonde_sample_comm(const struct sonde_sample *sample)
{
	return sample->named->task.comm;
}

size_t sonde_sample_frame_count(const struct sonde_sample *sample)
{
	return sample->frames.count;
}

const char *sonde_sample_function(const struct sonde_sample *sample, size_t frame)
{
	return frame < sample->frames.count ? sample->frames.items[frame].named->function : NULL;
}

const char *sonde_sample_dso(const struct sonde_sample *sample, size_t frame)
{
	return frame < sample->frames.count ? sample->frames.items[frame].site->names.dso : NULL;
}

const char *sonde_sample_file(const struct sonde_sample *sample, size_t frame)
{
	return frame < sample->frames.count ? sample->frames.items[frame].named->file : NULL;
}

uint32_t sonde_sample_line(const struct sonde_sample *sample, size_t frame)
{
	return frame < sample->frames.count ? sample->frames.items[frame].named->line : 0;
}

enum sonde_frame_kind sonde_sample_frame_kind(const struct sonde_sample *sample, size_t frame)
{
	if (frame >= sample->frames.count)
		return 0;

	const struct sample_frame *own = &sample->frames.items[frame];
	const struct site_names *names = &own->site->names;

	if (own->site->site.type.kind == FRAME_MARKER)
		return SONDE_FRAME_MARKER;
	if (own->site->site.type.kind == FRAME_INTERPRETED)
		return SONDE_FRAME_INTERPRETED;
	return own->named + 1 < names->frames + names->frame_count ? SONDE_FRAME_INLINED
								   : SONDE_FRAME_NATIVE;
}

size_t sonde_sample_label_count(const struct sonde_sample *sample)
{
	return sample->labels.count;
}

const char *sonde_sample_label_name(const struct sonde_sample *sample, size_t label)
{
	return label < sample->labels.count ? sample->labels.items[label].name : NULL;
}

const char *sonde_sample_label_value(const struct sonde_sample *sample, size_t label)
{
	return label < sample->labels.count ? sample->labels.items[label].value : NULL;
}

const char *sonde_sample_label(const struct sonde_sample *sample, const char *name)
{
	vec_for_each (label, &sample->labels)
		if (equal_string(label->name, name))
			return label->value;
	return NULL;
}
