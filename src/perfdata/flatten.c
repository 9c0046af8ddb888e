#include "perfdata/flatten.h"

#include "perfdata/build.h"

#define COPY_FIELDS ((uint64_t)PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#define NEEDED_FIELDS (COPY_FIELDS | PERF_SAMPLE_CALLCHAIN)

bool flatten_applies(const struct perf_event_attr *attr)
{
	return (attr->sample_type & NEEDED_FIELDS) == NEEDED_FIELDS;
}

void flatten_attr(struct perf_event_attr *attr)
{
	attr->sample_type &= ~COPY_FIELDS;
	attr->sample_regs_user = 0;
	attr->sample_stack_user = 0;
	attr->exclude_callchain_user = 0;
	attr->sample_max_stack = UNWOUND_MAX_STACK;
}

size_t flatten_user_start(const struct words *call_chain)
{
	size_t index = 0;

	while (index < call_chain->count && words_at(call_chain, index) != PERF_CONTEXT_USER)
		index++;
	return index;
}

static void skip_raw_and_branches(struct cursor *fields, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_RAW)
		cursor_bytes(fields, cursor_u32(fields));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor_u64(fields);

		if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
			cursor_u64(fields);
		cursor_array(fields, count, sizeof(struct perf_branch_entry));
	}
}

static void skip_registers_and_stack(struct cursor *fields, const struct perf_event_attr *attr)
{
	if (cursor_u64(fields) != PERF_SAMPLE_REGS_ABI_NONE)
		cursor_array(fields, __builtin_popcountll(attr->sample_regs_user),
			     sizeof(uint64_t));

	uint64_t stack_bytes = cursor_u64(fields);
	if (stack_bytes) {
		cursor_bytes(fields, stack_bytes);
		cursor_u64(fields);
	}
}

/* A chain has to fit in a record, and one that is cut for that counts as truncated too. */
static void append_chain(struct buffer *out, const struct words *original,
			 const struct user_chain *user, size_t room_words)
{
	size_t kernel_count = flatten_user_start(original);
	size_t user_count =
		MIN(user->count, room_words - MIN(room_words, kernel_count + TRUNCATION_COUNT));
	enum truncation cause = user_count < user->count ? TRUNCATION_UNKNOWN : user->truncation;
	size_t marker_count = user_count ? truncation_marker_count(cause) : 0;

	build_u64(out, kernel_count + (user_count > 0) + user_count + marker_count);
	buffer_append(out, original->bytes, kernel_count * sizeof(uint64_t));
	if (user_count)
		build_u64(out, PERF_CONTEXT_USER);
	buffer_append(out, user->addresses, user_count * sizeof(uint64_t));
	for (size_t i = 0; i < marker_count; i++)
		build_u64(out, PERF_CONTEXT_USER);
}

void flatten_sample(struct buffer *out, const struct record *record, const struct sample *sample,
		    const struct perf_event_attr *attr, const struct user_chain *user)
{
	const uint8_t *before = record->bytes + sizeof(struct perf_event_header);
	size_t before_bytes = sample->call_chain.bytes - sizeof(uint64_t) - before;
	const uint8_t *between =
		sample->call_chain.bytes + sample->call_chain.count * sizeof(uint64_t);
	struct cursor after = cursor_over(between, record->bytes + record->size_bytes - between);

	skip_raw_and_branches(&after, attr);
	size_t between_bytes = after.next - between;
	skip_registers_and_stack(&after, attr);

	size_t other_bytes = sizeof(struct perf_event_header) + before_bytes + sizeof(uint64_t) +
			     between_bytes + cursor_left(&after);
	size_t begin = build_begin(out, record->type, record->misc);

	buffer_append(out, before, before_bytes);
	append_chain(out, &sample->call_chain, user, (UINT16_MAX - other_bytes) / sizeof(uint64_t));
	buffer_append(out, between, between_bytes);
	buffer_append(out, after.next, cursor_left(&after));
	build_end(out, begin);
}
