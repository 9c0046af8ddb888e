#include "perfdata/intel_pt.h"

#include "base/text.h"
#include "perfdata/build.h"

enum {
	AUXTRACE_INTEL_PT = 1,
	HAS_SWITCH_RECORDS = 2,
};

/* The words of a RECORD_AUXTRACE_INFO. Older recorders wrote fewer. */
enum {
	PMU_TYPE,
	TIME_SHIFT,
	TIME_MULT,
	TIME_ZERO,
	HAS_TIME_ZERO,
	TSC_BIT,
	NO_RETURN_COMPRESSION_BIT,
	SWITCH_SOURCE,
	SNAPSHOT_MODE,
	PER_CPU_BUFFERS,
	MTC_BIT,
	MTC_PERIOD_BITS,
	CRYSTAL_NUMERATOR,
	CRYSTAL_DENOMINATOR,
	CYC_BIT,
	NOMINAL_RATIO,
	FILTER_LENGTH,
	WORD_COUNT
};

static bool is_trace_event(const struct meta *meta, const struct meta_event *event)
{
	vec_for_each (pmu, &meta->pmus)
		if (equal_string(pmu->name, "intel_pt"))
			return event->attr.type == pmu->type;
	return event->name && text_starts_with(event->name, "intel_pt/");
}

const struct meta_event *intel_pt_find_event(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (is_trace_event(meta, event))
			return event;
	return NULL;
}

uint64_t intel_pt_time_ns(const struct intel_pt_setup *setup, uint64_t tsc)
{
	uint64_t whole = tsc >> setup->time_shift, rest = tsc - (whole << setup->time_shift);

	return setup->time_zero + whole * setup->time_mult +
	       (rest * setup->time_mult >> setup->time_shift);
}

struct sonde_error *intel_pt_decode_setup(const struct record *record, struct intel_pt_setup *setup)
{
	struct cursor body = record_body(record);
	uint64_t words[WORD_COUNT] = { 0 };
	uint32_t kind = cursor_u32(&body);

	cursor_u32(&body);
	if (!body.failed && kind != AUXTRACE_INTEL_PT)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"its hardware trace is not Intel PT, the only kind that sonde decodes\n"
			"pass it the text that 'perf script --itrace=be' makes of it");
	for (size_t i = 0; i < WORD_COUNT && (i <= PER_CPU_BUFFERS || cursor_left(&body)); i++)
		words[i] = cursor_u64(&body);
	if (words[TIME_SHIFT] >= 64)
		cursor_fail(&body);
	*setup = (struct intel_pt_setup){
		.pmu_type = words[PMU_TYPE],
		.has_clock = words[HAS_TIME_ZERO],
		.time_shift = words[TIME_SHIFT],
		.time_mult = words[TIME_MULT],
		.time_zero = words[TIME_ZERO],
		.is_snapshot = words[SNAPSHOT_MODE],
		.is_per_cpu = words[PER_CPU_BUFFERS],
		.crystal_numerator = words[CRYSTAL_NUMERATOR],
		.crystal_denominator = words[CRYSTAL_DENOMINATOR],
		.nominal_ratio = words[NOMINAL_RATIO],
	};
	return cursor_check(&body, "the description of the hardware trace");
}

void intel_pt_build_setup(struct buffer *out, const struct intel_pt_setup *setup)
{
	const uint64_t words[WORD_COUNT] = {
		[PMU_TYPE] = setup->pmu_type,
		[TIME_SHIFT] = setup->time_shift,
		[TIME_MULT] = setup->time_mult,
		[TIME_ZERO] = setup->time_zero,
		[HAS_TIME_ZERO] = setup->has_clock,
		[TSC_BIT] = INTEL_PT_TSC,
		[NO_RETURN_COMPRESSION_BIT] = INTEL_PT_NO_RETURN_COMPRESSION,
		[SWITCH_SOURCE] = HAS_SWITCH_RECORDS,
		[SNAPSHOT_MODE] = setup->is_snapshot,
		[PER_CPU_BUFFERS] = setup->is_per_cpu,
		[MTC_BIT] = INTEL_PT_MTC,
		[MTC_PERIOD_BITS] = INTEL_PT_MTC_PERIOD,
		[CRYSTAL_NUMERATOR] = setup->crystal_numerator,
		[CRYSTAL_DENOMINATOR] = setup->crystal_denominator,
		[CYC_BIT] = INTEL_PT_CYC,
		[NOMINAL_RATIO] = setup->nominal_ratio,
	};
	size_t begin = build_begin(out, RECORD_AUXTRACE_INFO, 0);

	build_u32(out, AUXTRACE_INTEL_PT);
	build_u32(out, 0);
	buffer_append(out, words, sizeof(words));
	build_end(out, begin);
}

struct sonde_error *aux_decode(const struct record *record, struct aux_record *aux)
{
	struct cursor body = record_body(record);

	aux->size_bytes = cursor_u64(&body);
	aux->offset = cursor_u64(&body);
	aux->reference = cursor_u64(&body);
	aux->index = cursor_u32(&body);
	aux->tid = cursor_u32(&body);
	aux->cpu = cursor_u32(&body);
	if (cursor_holds(&body, aux->size_bytes, 1))
		aux->bytes = body.end - aux->size_bytes;
	return cursor_check(&body, "a piece of the hardware trace");
}

static bool is_all_zeros(const uint8_t *bytes, size_t size_bytes)
{
	return !size_bytes || (!bytes[0] && memcmp(bytes, bytes + 1, size_bytes - 1) == 0);
}

void aux_build_snapshot(struct buffer *out, const struct aux_record *ring)
{
	size_t head = ring->offset % ring->size_bytes;
	/* Intel PT's head starts over with each lap, so only the bytes after it tell of one. */
	bool has_wrapped = ring->offset >= ring->size_bytes ||
			   !is_all_zeros(ring->bytes + head, ring->size_bytes - head);
	size_t old_bytes = has_wrapped ? ring->size_bytes - head : 0;
	size_t size_bytes = ALIGN_UP(old_bytes + head, sizeof(uint64_t));

	if (!size_bytes)
		return;
	size_t begin = build_begin(out, RECORD_AUXTRACE, 0);
	build_u64(out, size_bytes);
	/* An offset other than 0 says that something has been overwritten. */
	build_u64(out, has_wrapped ? ring->size_bytes + head : 0);
	build_u64(out, ring->reference);
	build_u32(out, ring->index);
	build_u32(out, ring->tid);
	build_u32(out, ring->cpu);
	build_end(out, begin);
	buffer_append(out, ring->bytes + head, old_bytes);
	buffer_append(out, ring->bytes, head);
	buffer_align(out, sizeof(uint64_t));
}
