#include "trace/sampled_stacks.h"

#include "replay/sample_stream.h"
#include "replay/site.h"

#define FILTERED_NAME "[filtered out]"

struct sender {
	const struct branch_sink *sink;
	/* By site: one more than the index in @functions of its innermost frame, or 0. */
	u32_vec firsts;
	VEC(const struct function *) functions;
	VEC(const struct function *) stack;
};

static void sender_free(struct sender *sender)
{
	vec_free(&sender->firsts);
	vec_free(&sender->functions);
	vec_free(&sender->stack);
}

static struct sonde_error *add_site(struct sender *sender, const struct named_site *site)
{
	struct function_table *table = sender->sink->functions;

	sender->firsts.items[site->index] = sender->functions.count + 1;
	for (uint32_t i = 0; i < site->names.frame_count; i++) {
		const struct named_frame *frame = &site->names.frames[i];
		struct function *function;

		if (site->site.type.marker != MARKER_TRUNCATED &&
		    i + 1 == site->names.frame_count && !site->names.lacks_function)
			TRY(function_at(table, &site->site, &function));
		else
			TRY(function_named(table, slice_of(frame->function),
					   slice_of(site->path ?: ""), 0, &function));
		TRY(vec_push(&sender->functions, function));
	}
	return NULL;
}

static struct sonde_error *send_sample(struct sender *sender, const struct meta *meta,
				       const struct named_sample *sample)
{
	struct branch record = { sample->origin.time_ns,    sample->origin.pid,
				 sample->origin.tid,        BRANCH_NAME,
				 .text = sample->task.comm, .generation = sample->task.generation };

	TRY(branch_send(sender->sink, &record));
	sender->stack.count = 0;
	for (size_t i = 0; i < sample->site_count; i++) {
		const struct named_site *site = sample->sites[i];

		if (site->index >= sender->firsts.count)
			TRY(vec_resize(&sender->firsts, site->index + 1));
		if (!sender->firsts.items[site->index])
			TRY(add_site(sender, site));
		TRY(vec_append(&sender->stack,
			       sender->functions.items + sender->firsts.items[site->index] - 1,
			       site->names.frame_count));
	}
	/* Without it, the samples around it would be taken to have lasted through its time. */
	if (!sample->site_count) {
		struct function *filtered;

		TRY(function_named(sender->sink->functions, slice_of(FILTERED_NAME), slice_of(""),
				   0, &filtered));
		TRY(vec_push(&sender->stack, filtered));
	}
	record.kind = BRANCH_SAMPLE;
	record.text = meta->events.items[sample->origin.event].name;
	record.value = sample->period;
	record.stack = sender->stack.items;
	record.stack_depth = sender->stack.count;
	return branch_send(sender->sink, &record);
}

struct sonde_error *sampled_stacks_send(struct recording *recording,
					const struct call_options *options,
					const struct branch_sink *sink)
{
	struct sample_options needs = { options->jobs,
					DETAIL_ADDRESSES,
					.inline_frames = options->inline_frames,
					.filter.comms = options->comms,
					.filter.stacks = options->stacks,
					.filter.jobs = options->jobs_chosen };
	CLEANUP(sample_stream_freep) struct sample_stream *samples = NULL;
	CLEANUP(quality_free) struct quality quality = { 0 };
	CLEANUP(sender_free) struct sender sender = { sink };

	TRY(sample_stream_new(recording, &needs, &samples));
	sample_stream_keep_refused(samples);
	for (;;) {
		const struct named_sample *sample;

		TRY(sample_stream_next(samples, &sample));
		if (!sample)
			return sample_stream_assess(samples, &quality);
		if (!(recording->meta->events.items[sample->origin.event].attr.sample_type &
		      PERF_SAMPLE_TIME))
			return error_new(SONDE_ERROR_UNSUPPORTED,
					 "the recording's samples have no times\n"
					 "record with 'sonde record -g', or give perf record -T");
		TRY(send_sample(&sender, recording->meta, sample));
	}
}
