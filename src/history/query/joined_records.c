#include "history/query/joined_records.h"

#include <math.h>

#include "perfdata/build.h"
#include "perfdata/managed.h"

/* Every joined event has these. With the identifier first, the others may differ. */
#define COMMON_FIELDS                                                                   \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_PERIOD)
#define KEPT_FIELDS (PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP)

/* For a token that its own file does not define, so that it gets no other file's name. */
#define UNDEFINED_TOKEN (TOKEN_MACHINERY - 1)

static struct perf_event_attr join_attr(struct perf_event_attr attr)
{
	attr.sample_type = COMMON_FIELDS | (attr.sample_type & KEPT_FIELDS);
	attr.sample_id_all = true;
	return attr;
}

static bool counts_the_same(const struct meta_event *a, const struct meta_event *b)
{
	return equal_string(a->name ?: "", b->name ?: "");
}

/* The rate may differ, as each sample has its period. */
static uint32_t find_event(const struct meta *meta, const struct meta_event *own)
{
	struct perf_event_attr attr = join_attr(own->attr);

	vec_for_each (event, &meta->events)
		if (counts_the_same(event, own) && event->attr.sample_type == attr.sample_type &&
		    event->attr.sample_max_stack == attr.sample_max_stack &&
		    event->attr.exclude_kernel == attr.exclude_kernel)
			return event - meta->events.items;
	return NO_EVENT;
}

static uint64_t id_of_event(uint32_t event)
{
	return event + 1;
}

static struct sonde_error *add_event(struct meta *meta, const struct meta_event *own)
{
	struct perf_event_attr attr = join_attr(own->attr);
	uint32_t index = meta->events.count, first = 0;

	TRY(meta_add_event(meta, &attr, own->name));
	while (!counts_the_same(&meta->events.items[first], own))
		first++;
	meta->events.items[index].first_sibling = first;
	return meta_add_event_id(meta, index, id_of_event(index));
}

static struct sonde_error *copy_string(struct meta *meta, const char **to, const char *from)
{
	return from && !(*to = arena_strdup(&meta->arena, from)) ? error_no_memory() : NULL;
}

static struct sonde_error *describe_machine(struct meta *meta, const struct meta *file)
{
	meta->cpus_available = file->cpus_available;
	meta->cpus_online = file->cpus_online;
	meta->memory_kb = file->memory_kb;
	TRY(copy_string(meta, &meta->hostname, file->hostname));
	TRY(copy_string(meta, &meta->os_release, file->os_release));
	TRY(copy_string(meta, &meta->arch, file->arch));
	TRY(copy_string(meta, &meta->recorder_version, file->recorder_version));
	return copy_string(meta, &meta->cpu_description, file->cpu_description);
}

struct sonde_error *record_joiner_describe(struct record_joiner *joiner, const struct meta *file)
{
	struct meta *meta = joiner->meta;

	if (!meta->events.count)
		TRY(describe_machine(meta, file));
	else if (!equal_string(meta->hostname ?: "", file->hostname ?: ""))
		meta->hostname = NULL;
	vec_for_each (event, &file->events)
		if (!meta_event_is_dummy(event) && find_event(meta, event) == NO_EVENT)
			TRY(add_event(meta, event));
	return NULL;
}

static struct builder builder_for(const struct meta *meta, uint32_t event, struct buffer *out)
{
	return (struct builder){ out, &meta->events.items[event].attr, id_of_event(event) };
}

/* One that is damaged leaves its token undefined. */
static struct sonde_error *admit_token(struct record_joiner *joiner, const struct record *record,
				       struct renumbering *numbers, struct buffer *definitions)
{
	struct cursor body = record_body(record);
	uint64_t token = cursor_u64(&body);
	size_t known = joiner->frames.strings.count;
	uint32_t number;

	/* The size, the type and the flags of a kernel symbol. */
	cursor_u64(&body);

	const uint8_t *fields = body.next;
	struct managed_frame frame = managed_frame_decode(&body);

	if (body.failed || index_map_find(&numbers->tokens, token))
		return NULL;
	TRY(intern_bytes(&joiner->frames, (const char *)fields, body.next - fields, &number));
	if (number == known) {
		struct builder builder = builder_for(joiner->meta, 0, definitions);

		build_token_definition(&builder, number, &frame);
	}
	return index_map_set(&numbers->tokens, token, number);
}

struct sonde_error *record_joiner_admit(struct record_joiner *joiner, const struct extract *extract,
					struct renumbering *numbers, struct buffer *definitions)
{
	vec_for_each (event, &extract->minute.meta->events)
		TRY(vec_push(&numbers->events, find_event(joiner->meta, event)));
	vec_for_each (entry, &extract->definitions) {
		struct record record = extract_record(extract, entry);

		TRY(admit_token(joiner, &record, numbers, definitions));
	}
	return buffer_check(definitions);
}

static bool stands_for_frame(uint64_t word)
{
	return is_token(word) && word < TOKEN_MACHINERY;
}

static uint64_t renumber_token(const struct renumbering *numbers, uint64_t token)
{
	const uint32_t *number = index_map_find(&numbers->tokens, token);

	return number ? TOKEN_FRAME + *number : UNDEFINED_TOKEN;
}

static struct sonde_error *rewrite_sample(struct record_joiner *joiner, const struct minute *minute,
					  const struct renumbering *numbers,
					  const struct record *own)
{
	struct buffer *out = &joiner->record;
	struct sample sample;

	TRY(record_decode_sample(minute->meta, own, &sample));

	uint32_t event = numbers->events.items[sample.origin.event];

	if (event == NO_EVENT)
		return error_new(SONDE_ERROR_FORMAT, "it was replaced while it was being read");

	struct builder builder = builder_for(joiner->meta, event, out);

	builder.time_ns = sample.origin.time_ns + minute->clock_offset_ns;
	if (stands_for_frame(sample.ip))
		sample.ip = renumber_token(numbers, sample.ip);
	build_sample(&builder, &sample);
	TRY(buffer_check(out));

	/* Only the cgroup may follow the chain. */
	uint64_t *end = (uint64_t *)(out->bytes.items + out->bytes.count) -
			!!(builder.attr->sample_type & PERF_SAMPLE_CGROUP);

	for (uint64_t *word = end - sample.call_chain.count; word < end; word++)
		if (unlikely(stands_for_frame(*word)))
			*word = renumber_token(numbers, *word);
	return NULL;
}

static size_t trailer_bytes(const struct perf_event_attr *attr)
{
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	return attr->sample_id_all * sizeof(uint64_t) *
	       __builtin_popcountll(attr->sample_type & fields);
}

static struct sonde_error *rewrite_other(struct record_joiner *joiner,
					 const struct extract *extract, const struct record *own)
{
	const struct minute *minute = &extract->minute;
	struct builder builder = builder_for(joiner->meta, 0, &joiner->record);
	struct cursor body = record_body(own);
	struct origin origin;
	uint64_t lost;

	TRY(record_decode_origin(minute->meta, own, &origin));
	builder.time_ns = origin.time_ns ? origin.time_ns + minute->clock_offset_ns : 0;
	builder.cpu = origin.cpu;
	/* Nothing says whose samples were lost, so the chosen jobs get their share. */
	if (own->type == PERF_RECORD_LOST) {
		TRY(record_decode_lost(own, &lost));
		build_lost(&builder, extract->share < 1
					     ? (uint64_t)ceil((double)lost * extract->share)
					     : lost);
		return NULL;
	}

	size_t begin = build_begin(builder.out, own->type, own->misc);

	buffer_append(builder.out, body.next,
		      cursor_left(&body) -
			      trailer_bytes(&minute->meta->events.items[origin.event].attr));
	build_end_with_origin(&builder, begin, origin.pid, origin.tid);
	return NULL;
}

struct sonde_error *record_joiner_rewrite(struct record_joiner *joiner,
					  const struct extract *extract,
					  const struct renumbering *numbers,
					  const struct record *own, struct record *joined)
{
	struct buffer *out = &joiner->record;

	buffer_clear(out);
	TRY(own->type == PERF_RECORD_SAMPLE ? rewrite_sample(joiner, &extract->minute, numbers, own)
					    : rewrite_other(joiner, extract, own));
	TRY(buffer_check(out));
	/* It may have outgrown the size that a header can state. */
	*joined = (struct record){ own->type, own->misc, false, (const uint8_t *)out->bytes.items,
				   out->bytes.count };
	return NULL;
}

void record_joiner_free(struct record_joiner *joiner)
{
	intern_table_free(&joiner->frames);
	buffer_free(&joiner->record);
}

void renumbering_free(struct renumbering *numbers)
{
	vec_free(&numbers->events);
	index_map_free(&numbers->tokens);
}
