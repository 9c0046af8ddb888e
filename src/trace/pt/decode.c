/*
 * Chunks are decoded in batches, by their start times. While one batch is decoded, the steps of
 * those before are merged by time and sent, so memory does not follow the trace's length.
 */
#include "trace/pt/decode.h"

#include "base/parallel.h"
#include "perfdata/file/reader.h"
#include "trace/pt/library.h"
#include "trace/pt/sender.h"

IMPLEMENT_DYNLIB(ipt, IPT_FUNCTIONS, "libipt.so.2", "libipt2", "Intel PT")

enum {
	BATCH_BYTES_PER_JOB = 64 << 10
};

struct chunk_work {
	struct pt_flow_task task;
	pt_step_vec steps;
	/* In the same stream. */
	struct chunk_work *next;
};

/* How far one stream has been sent. */
struct stream_progress {
	struct chunk_work *work;
	size_t next_step;
	struct pt_cpu_state cpu;
};

struct pt_decoding {
	struct pt_input input;
	struct pt_code_library library;
	VEC(struct pt_code *) codes;
	struct pt_sender sender;
	/* By start time. Those before @batch_start are decoded. */
	VEC(struct chunk_work) chunks;
	size_t batch_start;
	VEC(struct stream_progress) lanes;
};

static void pt_decoding_free(struct pt_decoding *decoding)
{
	vec_for_each (work, &decoding->chunks)
		vec_free(&work->steps);
	vec_free(&decoding->chunks);
	vec_free(&decoding->lanes);
	pt_sender_free(&decoding->sender);
	vec_for_each (code, &decoding->codes)
		pt_code_free(*code);
	vec_free(&decoding->codes);
	pt_code_library_close(&decoding->library);
	pt_input_free(&decoding->input);
}

struct sonde_error *pt_require_decoder(void)
{
	return ipt_load();
}

static int compare_work(const void *left, const void *right)
{
	const struct pt_flow_task *a = left, *b = right;

	return COMPARE(a->chunk->start_ns, b->chunk->start_ns)
		       ?: COMPARE(a->stream, b->stream) ?: COMPARE(a->chunk, b->chunk);
}

static struct sonde_error *plan_jobs(struct pt_decoding *decoding, bool keeps_local_jumps)
{
	const struct pt_input *input = &decoding->input;

	vec_for_each (stream, &input->streams)
		vec_for_each (chunk, &stream->chunks)
			TRY(vec_push(&decoding->chunks,
				     (struct chunk_work){
					     { input, stream, chunk, keeps_local_jumps } }));
	vec_sort(&decoding->chunks, compare_work);

	TRY(vec_resize(&decoding->lanes, input->streams.count));
	for (size_t i = decoding->chunks.count; i--;) {
		struct chunk_work *work = &decoding->chunks.items[i];
		struct stream_progress *lane =
			&decoding->lanes.items[work->task.stream - input->streams.items];

		work->next = lane->work;
		lane->work = work;
	}
	return NULL;
}

static bool is_decoded(const struct pt_decoding *decoding, const struct chunk_work *work)
{
	return work < decoding->chunks.items + decoding->batch_start;
}

/* The time of the lane's next step or, if that is not decoded yet, the earliest that it can be. */
static uint64_t advance_lane(const struct pt_decoding *decoding, struct stream_progress *lane)
{
	for (; lane->work; lane->work = lane->work->next, lane->next_step = 0) {
		if (!is_decoded(decoding, lane->work))
			return lane->work->task.chunk->start_ns;
		if (lane->next_step < lane->work->steps.count)
			return lane->work->steps.items[lane->next_step].time_ns;
		vec_free(&lane->work->steps);
	}
	return UINT64_MAX;
}

/* Null once all are done. Every other lane's next step is at @others_ns or later. */
static struct stream_progress *earliest_lane(const struct pt_decoding *decoding,
					     uint64_t *others_ns)
{
	struct stream_progress *earliest = NULL;
	uint64_t earliest_ns = UINT64_MAX;

	*others_ns = UINT64_MAX;
	vec_for_each (lane, &decoding->lanes) {
		uint64_t time_ns = advance_lane(decoding, lane);

		*others_ns = MIN(*others_ns, MAX(time_ns, earliest_ns));
		if (lane->work && (!earliest || time_ns < earliest_ns)) {
			earliest = lane;
			earliest_ns = time_ns;
		}
	}
	return earliest;
}

/* A thread moves between CPUs, so its steps are in order only if all CPUs' are. */
static struct sonde_error *send_decoded(struct pt_decoding *decoding)
{
	struct stream_progress *lane;
	uint64_t others_ns;

	while ((lane = earliest_lane(decoding, &others_ns)) && is_decoded(decoding, lane->work)) {
		const pt_step_vec *steps = &lane->work->steps;

		do
			TRY(pt_sender_take(&decoding->sender, &lane->cpu,
					   &steps->items[lane->next_step++]));
		while (lane->next_step < steps->count &&
		       steps->items[lane->next_step].time_ns <= others_ns);
	}
	return NULL;
}

static struct sonde_error *run_task(void *context, size_t index, unsigned int worker)
{
	struct pt_decoding *decoding = context;

	if (index == 0)
		return send_decoded(decoding);
	struct chunk_work *work = &decoding->chunks.items[decoding->batch_start + index - 1];

	return pt_flow_decode(&work->task, decoding->codes.items[worker], &work->steps);
}

static struct sonde_error *run_batches(struct pt_decoding *decoding, struct notes *notes)
{
	size_t job_count = decoding->chunks.count, workers = decoding->codes.count;

	for (size_t end = 0; end < job_count; decoding->batch_start = end) {
		notes_progress(notes, "decoding", end, job_count);
		for (size_t bytes = 0; end < job_count && bytes < workers * BATCH_BYTES_PER_JOB;
		     end++)
			bytes += decoding->chunks.items[end].task.chunk->size_bytes;
		TRY(parallel_for(1 + end - decoding->batch_start, workers, run_task, decoding));
	}
	notes_progress(notes, NULL, 0, 0);
	return send_decoded(decoding);
}

struct sonde_error *pt_decode(struct recording *recording, const struct pt_options *options,
			      const struct branch_sink *sink)
{
	CLEANUP(pt_decoding_free)
	struct pt_decoding decoding = { .sender = { &decoding.input, sink } };

	TRY(pt_require_decoder());
	TRY(pt_input_read(&decoding.input, recording));
	TRY(pt_code_library_open(&decoding.library, recording));
	TRY(plan_jobs(&decoding, options->keeps_local_jumps));
	TRY(vec_resize(&decoding.codes, parallel_jobs(options->jobs)));
	vec_for_each (code, &decoding.codes)
		TRY(pt_code_new(&decoding.library, code));
	TRY(run_batches(&decoding, recording->notes));
	if (!decoding.sender.sent)
		return error_new(SONDE_ERROR_FORMAT, "the Intel PT trace in %s is empty",
				 reader_name(recording->reader));
	return NULL;
}
