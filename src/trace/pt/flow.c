#include "trace/pt/flow.h"

#include <inttypes.h>

#include "trace/pt/library.h"

enum {
	/* More branches than this with no packet between them are a loop that nothing ends. */
	MAX_BLOCKS_PER_BYTE = 1024
};

struct pt_flow {
	const struct pt_flow_task *task;
	struct pt_code *code;
	pt_step_vec *steps;
	struct pt_block_decoder *decoder;
	/* libipt's latest. */
	int status;

	uint64_t time_ns, tsc;
	/* The start of the stream's next chunk. */
	uint64_t end_ns;
	struct time_slice thread;
	/* When the next context switch on this CPU is recorded. */
	uint64_t switch_ns;

	bool is_tracing;
	bool in_transaction;
	bool is_aborting;
	/* The branch that ended the last block. Where it went shows with what comes next. */
	struct pt_place *open_branch;
};

static void pt_flow_free(struct pt_flow *flow)
{
	ipt.pt_blk_free_decoder(flow->decoder);
}

static void set_time(struct pt_flow *flow, uint64_t tsc)
{
	if (tsc == flow->tsc || !flow->task->input->has_times)
		return;
	uint64_t time_ns =
		intel_pt_time_ns(&flow->task->input->setup, tsc | flow->task->chunk->tsc_epoch);

	flow->tsc = tsc;
	/* Estimates between two exact times may overshoot. */
	flow->time_ns = MIN(MAX(time_ns, flow->time_ns), flow->end_ns);
}

static void read_time(struct pt_flow *flow)
{
	uint32_t lost_mtc, lost_cyc;
	uint64_t tsc;

	/* libipt 2.1 takes no null for the counts, and gives 0 where there is no time yet. */
	if (ipt.pt_blk_time(flow->decoder, &tsc, &lost_mtc, &lost_cyc) >= 0 && tsc)
		set_time(flow, tsc);
}

static void select_code(struct pt_flow *flow)
{
	bool has_times = flow->task->input->has_times;

	pt_code_select(flow->code, flow->thread.pid, flow->thread.tid,
		       has_times ? flow->time_ns : UINT64_MAX,
		       has_times ? flow->end_ns : UINT64_MAX);
}

static void select_thread(struct pt_flow *flow, bool trace_starts)
{
	const schedule_vec *schedule = &flow->task->stream->schedule;
	size_t next = schedule_next(schedule, flow->time_ns);

	flow->thread =
		pt_input_thread(flow->task->input, flow->task->stream, flow->time_ns, trace_starts);
	flow->switch_ns = next < schedule->count ? schedule->items[next].start_ns : UINT64_MAX;
	select_code(flow);
}

static struct sonde_error *add_step(struct pt_flow *flow, struct pt_step step)
{
	step.time_ns = flow->time_ns;
	step.pid = flow->thread.pid;
	step.tid = flow->thread.tid;
	step.in_transaction = flow->in_transaction;
	return vec_push(flow->steps, step);
}

/* Every thread that had the CPU between @from_ns and @until_ns has run unseen. */
static struct sonde_error *add_bystanders(struct pt_flow *flow, struct pt_step step,
					  uint64_t from_ns, uint64_t until_ns)
{
	const schedule_vec *schedule = &flow->task->stream->schedule;

	step.is_bystander = true;
	for (size_t i = schedule_next(schedule, from_ns);
	     i < schedule->count && schedule->items[i].start_ns < until_ns; i++) {
		if (schedule->items[i].is_leaving)
			continue;
		step.time_ns = schedule->items[i].start_ns;
		step.pid = schedule->items[i].pid;
		step.tid = schedule->items[i].tid;
		TRY(vec_push(flow->steps, step));
	}
	return NULL;
}

/* The thread that was traced last is affected too, unless it has left the CPU. */
static struct sonde_error *add_gap(struct pt_flow *flow, struct pt_step step, uint64_t until_ns)
{
	flow->is_tracing = flow->in_transaction = false;
	flow->open_branch = NULL;
	TRY(add_step(flow, step));
	return add_bystanders(flow, step, flow->time_ns, until_ns);
}

static struct sonde_error *start_at(struct pt_flow *flow, uint64_t address)
{
	struct pt_step step = { .kind = BRANCH_START };

	flow->is_tracing = true;
	TRY(pt_code_place(flow->code, address, &step.to));
	return add_step(flow, step);
}

static bool is_local_jump(const struct pt_place *from, const struct pt_place *to)
{
	return from->kind == BRANCH_JUMP && from->site.symbol &&
	       from->site.symbol == to->site.symbol && !to->place.is_entry;
}

/* Control has reached @address. */
static struct sonde_error *arrive(struct pt_flow *flow, uint64_t address)
{
	struct pt_place *from = TAKE(flow->open_branch), *to;

	if (unlikely(!flow->is_tracing))
		return start_at(flow, address);
	if (!from ||
	    (from->exit == EXIT_IF_TAKEN && address == from->place.address + from->size_bytes))
		return NULL;
	/* The kernel may have changed what is mapped. */
	if (unlikely(from->kind == BRANCH_RESUME))
		select_code(flow);
	TRY(pt_code_place(flow->code, address, &to));
	if (is_local_jump(from, to) && !flow->task->keeps_local_jumps)
		return NULL;
	return add_step(flow, (struct pt_step){ .kind = from->kind, .from = from, .to = to });
}

/* @to is 0 where tracing stops instead. */
static struct sonde_error *take_interruption(struct pt_flow *flow, uint64_t from, uint64_t to)
{
	struct pt_step step = { .kind = BRANCH_STOP };

	TRY(arrive(flow, from));
	TRY(pt_code_place(flow->code, from, &step.from));
	if (to) {
		step.kind = flow->is_aborting ? BRANCH_ABORT : BRANCH_INTERRUPT;
		TRY(pt_code_place(flow->code, to, &step.to));
	} else if (flow->is_aborting) {
		TRY(add_step(flow, (struct pt_step){ .kind = BRANCH_ABORT,
						     .from = step.from,
						     .to = step.from }));
	}
	TRY(add_step(flow, step));
	flow->is_tracing = to;
	flow->in_transaction &= !TAKE(flow->is_aborting);
	return NULL;
}

static struct sonde_error *take_disabling(struct pt_flow *flow)
{
	struct pt_place *from = TAKE(flow->open_branch);

	flow->is_tracing = false;
	return add_step(flow, (struct pt_step){ .kind = from ? from->kind : BRANCH_STOP,
						.from = from,
						.stops_trace = from });
}

static struct sonde_error *take_transaction(struct pt_flow *flow, const struct pt_event *event)
{
	if (flow->is_tracing && !event->ip_suppressed)
		TRY(arrive(flow, event->variant.tsx.ip));
	flow->is_aborting = event->variant.tsx.aborted;
	if (!flow->is_aborting)
		flow->in_transaction = event->variant.tsx.speculative;
	return NULL;
}

static struct sonde_error *take_overflow(struct pt_flow *flow, const struct pt_event *event)
{
	uint64_t before_ns = flow->time_ns;

	if (event->has_tsc)
		set_time(flow, event->tsc);
	uint64_t after_ns = flow->time_ns;

	flow->time_ns = before_ns;
	TRY(add_gap(flow, (struct pt_step){ .kind = BRANCH_ERROR, .value = PROBLEM_OVERFLOW },
		    after_ns));
	flow->time_ns = after_ns;
	select_thread(flow, true);
	return NULL;
}

static struct sonde_error *take_event(struct pt_flow *flow, const struct pt_event *event)
{
	if (event->type == ptev_overflow)
		return take_overflow(flow, event);
	if (event->has_tsc)
		set_time(flow, event->tsc);
	/* From 2.1 on, libipt restates at each PSB whether tracing is on, which is no change. */
	if (event->status_update && (event->type == ptev_enabled || event->type == ptev_disabled))
		return NULL;

	switch (event->type) {
	case ptev_enabled:
		select_thread(flow, true);
		return start_at(flow, event->variant.enabled.ip);
	case ptev_disabled:
		return take_disabling(flow);
	case ptev_async_disabled:
		return take_interruption(flow, event->variant.async_disabled.at, 0);
	case ptev_async_branch:
		return take_interruption(flow, event->variant.async_branch.from,
					 event->variant.async_branch.to);
	case ptev_tsx:
		return take_transaction(flow, event);
	case ptev_cbr:
		return add_step(flow, (struct pt_step){ .kind = BRANCH_FREQUENCY,
							.value = event->variant.cbr.ratio });
	default:
		return NULL;
	}
}

/* Where the kernel is traced too, nothing in the trace marks a context switch. */
static struct sonde_error *follow_switch(struct pt_flow *flow, uint64_t address)
{
	struct time_slice before = flow->thread;

	select_thread(flow, false);
	if (flow->thread.tid == before.tid)
		return NULL;
	struct time_slice after = flow->thread;

	flow->thread = before;
	TRY(take_interruption(flow, address, 0));
	flow->thread = after;
	return start_at(flow, address);
}

static struct sonde_error *take_block(struct pt_flow *flow, const struct pt_block *block)
{
	struct pt_place *last;

	TRY(arrive(flow, block->ip));
	if (unlikely(flow->time_ns >= flow->switch_ns) && pt_address_is_kernel(block->ip))
		TRY(follow_switch(flow, block->ip));
	if (!block->ninsn)
		return NULL;
	TRY(pt_code_place(flow->code, block->end_ip, &last));
	if (last->exit != EXIT_NONE)
		flow->open_branch = last;
	/* An overflow's time is that at which it was over. */
	if (!(flow->status & pts_event_pending))
		read_time(flow);
	return NULL;
}

/* With its packets used up, libipt runs on along direct branches, which are the next chunk's. */
static bool ends_chunk(const struct pt_flow *flow, const struct pt_block *block)
{
	const struct pt_chunk *chunk = flow->task->chunk;
	bool is_continued =
		chunk->end == CHUNK_CONTINUES && chunk != vec_last(&flow->task->stream->chunks);

	return !is_continued || !chunk[1].start_ip ||
	       (chunk[1].start_ip >= block->ip && chunk[1].start_ip <= block->end_ip);
}

/* Leaves an error of libipt's in @status, and the address that it is about in @stuck. */
static struct sonde_error *follow_chunk(struct pt_flow *flow, uint64_t *stuck)
{
	uint64_t blocks_left = (uint64_t)flow->task->chunk->size_bytes * MAX_BLOCKS_PER_BYTE;
	struct pt_event event;
	struct pt_block block;

	while (flow->status >= 0) {
		TRY(pt_code_prepare(flow->code, flow->decoder));
		if (flow->status & pts_event_pending) {
			flow->status = ipt.pt_blk_event(flow->decoder, &event, sizeof(event));
			if (flow->status >= 0)
				TRY(take_event(flow, &event));
			continue;
		}
		bool is_past_packets = flow->status & pts_eos;

		block.ip = block.ninsn = 0;
		flow->status = blocks_left-- ? ipt.pt_blk_next(flow->decoder, &block, sizeof(block))
					     : -pte_bad_query;
		/* After the end of the trace, libipt repeats the last address. */
		if (!block.ip || (flow->status == -pte_eos && !flow->is_tracing))
			continue;
		*stuck = block.ip;
		if (unlikely(flow->status < 0 || (is_past_packets && ends_chunk(flow, &block)))) {
			if (is_past_packets)
				flow->status = -pte_eos;
			return arrive(flow, block.ip);
		}
		TRY(take_block(flow, &block));
	}
	return NULL;
}

static struct pt_config configure(const struct pt_input *input, const struct pt_chunk *chunk)
{
	const char *cpuid = input->recording->meta->cpuid;
	struct pt_config config = {
		.size = sizeof(config),
		.begin = (uint8_t *)chunk->bytes,
		.end = (uint8_t *)chunk->bytes + chunk->size_bytes,
		.cpuid_0x15_eax = input->setup.crystal_denominator,
		.cpuid_0x15_ebx = input->setup.crystal_numerator,
		.mtc_freq = (input->config & INTEL_PT_MTC_PERIOD) >> INTEL_PT_MTC_PERIOD_SHIFT,
		.nom_freq = input->setup.nominal_ratio,
		.flags.variant.block = { .end_on_call = 1, .end_on_jump = 1 },
	};

	/* Some CPUs write packets that need working around. */
	if (cpuid && sscanf(cpuid, "GenuineIntel,%" SCNu16 ",%" SCNu8 ",%" SCNu8,
			    &config.cpu.family, &config.cpu.model, &config.cpu.stepping) == 3) {
		config.cpu.vendor = pcv_intel;
		ipt.pt_cpu_errata(&config.errata, &config.cpu);
	}
	return config;
}

static struct sonde_error *decode_bytes(struct pt_flow *flow)
{
	struct pt_config config = configure(flow->task->input, flow->task->chunk);
	struct pt_step failure = { .kind = BRANCH_ERROR };
	uint64_t stuck = 0;

	flow->decoder = ipt.pt_blk_alloc_decoder(&config);
	if (!flow->decoder)
		return error_no_memory();
	flow->status = ipt.pt_blk_sync_set(flow->decoder, 0);
	TRY(follow_chunk(flow, &stuck));
	if (flow->status == -pte_nomem)
		return error_no_memory();
	if (flow->status == -pte_eos)
		return NULL;
	failure.value = flow->status;
	if (stuck)
		TRY(pt_code_place(flow->code, stuck, &failure.from));
	return add_gap(flow, failure, flow->end_ns);
}

struct sonde_error *pt_flow_decode(const struct pt_flow_task *task, struct pt_code *code,
				   pt_step_vec *steps)
{
	const struct pt_chunk *chunk = task->chunk;
	bool is_last = chunk == vec_last(&task->stream->chunks);
	CLEANUP(pt_flow_free)
	struct pt_flow flow = { task, code, steps, .time_ns = chunk->start_ns,
				.end_ns = is_last ? UINT64_MAX : chunk[1].start_ns };

	select_thread(&flow, !chunk->start_ip);
	if (chunk->size_bytes)
		TRY(decode_bytes(&flow));
	if (chunk->end == CHUNK_CONTINUES)
		return NULL;

	struct pt_step gap = { .kind = chunk->end == CHUNK_BEFORE_LOSS ? BRANCH_ERROR : BRANCH_END,
			       .value = PROBLEM_LOSS,
			       .is_bystander = true };
	/* A failure has already accounted for those who ran until the next chunk. */
	if (steps->count && vec_last(steps)->kind == BRANCH_ERROR && flow.status != -pte_eos)
		return NULL;
	return add_gap(&flow, gap, flow.end_ns);
}

void pt_flow_explain(const struct pt_step *step, struct buffer *text)
{
	if (step->value == PROBLEM_OVERFLOW)
		buffer_append_string(text, "overflow: the CPU branched faster than it could trace");
	else if (step->value == PROBLEM_LOSS)
		buffer_append_string(text, "trace was lost because its buffer was full");
	else if (step->value == -pte_nomap && step->from)
		buffer_printf(text, "the code at 0x%" PRIx64 " in %s is not available",
			      step->from->place.address, site_dso(&step->from->site));
	else
		buffer_printf(text, "the trace is damaged, or does not fit the code: %s",
			      ipt.pt_errstr(-step->value));
}
