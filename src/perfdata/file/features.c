#include "perfdata/file/features.h"

#include <inttypes.h>

#include "event/name.h"
#include "perfdata/file/simpleperf.h"
#include "perfdata/framing.h"
#include "perfdata/trace_format.h"

static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;

	for (int bit = 0; bit < 8; bit++, byte >>= 1)
		reversed = reversed << 1 | (byte & 1);
	return reversed;
}

static void swap_attr(struct perf_event_attr *attr)
{
	/* The size of each field in turn. A 0 stands for the word of bit fields. */
	static const uint8_t sizes[] = { 4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8,
					 8, 8, 4, 4, 8, 4, 2, 2, 4, 4 };
	uint8_t *field = (uint8_t *)attr;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); field += sizes[i] ? sizes[i] : 8, i++) {
		for (size_t j = 0; j < sizes[i] / 2U; j++) {
			uint8_t low = field[j];

			field[j] = field[sizes[i] - 1 - j];
			field[sizes[i] - 1 - j] = low;
		}
		/* The two byte orders fill each byte with bit fields from opposite ends. */
		for (size_t j = 0; !sizes[i] && j < 8; j++)
			field[j] = reverse_bits(field[j]);
	}
	attr->precise_ip = reverse_bits(attr->precise_ip) >> 6;
}

struct sonde_error *features_read_event(struct meta *meta, struct cursor *cursor)
{
	struct cursor peek = *cursor;
	struct perf_event_attr attr = { 0 };
	char name[EVENT_NAME_BYTES];

	cursor_u32(&peek);
	size_t size = cursor_u32(&peek);
	/* The first version had no size field. */
	size = size ? size : PERF_ATTR_SIZE_VER0;
	if (size < PERF_ATTR_SIZE_VER0)
		cursor_fail(cursor);

	const void *bytes = cursor_bytes(cursor, size);
	TRY(cursor_check(cursor, "an event's attribute"));
	memcpy(&attr, bytes, MIN(size, sizeof(attr)));
	if (cursor->swap)
		swap_attr(&attr);
	return meta_add_event(meta, &attr, event_name_from_attr(&attr, name));
}

struct sonde_error *features_read_ids(struct meta *meta, struct cursor ids)
{
	while (cursor_left(&ids) >= sizeof(uint64_t))
		TRY(meta_add_event_id(meta, meta->events.count - 1, cursor_u64(&ids)));
	return cursor_check(&ids, "an event's list of ids");
}

/* Copies a field that is padded with zeros. A failed read leaves *@string as it was. */
static struct sonde_error *copy_padded(struct meta *meta, struct cursor *cursor, size_t size,
				       const char **string)
{
	const char *bytes = cursor_bytes(cursor, size);

	if (!bytes)
		return NULL;

	const char *copy = arena_strndup(&meta->arena, bytes, strnlen(bytes, size));
	if (!copy)
		return error_no_memory();
	*string = copy;
	return NULL;
}

static struct sonde_error *read_string(struct meta *meta, struct cursor *cursor,
				       const char **string)
{
	return copy_padded(meta, cursor, cursor_u32(cursor), string);
}

static struct sonde_error *read_build_id(struct meta *meta, struct cursor *body, uint16_t misc)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_u32(body);
	const uint8_t *bytes = cursor_bytes(body, BUILD_ID_MAX_BYTES + 4);
	const char *path = cursor_string(body);
	TRY(cursor_check(body, "a build ID"));
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;

	struct build_id id = build_id_from_bytes(bytes, misc & BUILD_ID_RECORD_HAS_SIZE
								? bytes[BUILD_ID_MAX_BYTES]
								: BUILD_ID_MAX_BYTES);
	return meta_add_binary(meta, path, &id, mode == PERF_RECORD_MISC_KERNEL);
}

static struct sonde_error *read_build_ids(struct meta *meta, struct cursor *section)
{
	while (cursor_left(section)) {
		cursor_u32(section);
		uint16_t misc = cursor_u16(section);
		uint64_t size = cursor_u16(section);
		struct cursor body = cursor_split(section, size - sizeof(struct perf_event_header));

		TRY(read_build_id(meta, &body, misc));
	}
	return NULL;
}

static struct sonde_error *read_command_line(struct meta *meta, struct cursor *section)
{
	meta->command_line_place =
		(struct meta_place){ cursor_offset(section), cursor_left(section), section->swap };
	for (uint32_t left = cursor_u32(section); left && !section->failed; left--) {
		const char *word = "";

		TRY(read_string(meta, section, &word));
		TRY(vec_push(&meta->command_line, word));
	}
	return NULL;
}

static struct sonde_error *read_event_names(struct meta *meta, struct cursor *section)
{
	uint32_t count = cursor_u32(section);
	uint32_t attr_bytes = cursor_u32(section);

	for (uint32_t i = 0; i < count && !section->failed; i++) {
		const char *name = "";

		cursor_bytes(section, attr_bytes);
		uint64_t id_count = cursor_u32(section);
		TRY(read_string(meta, section, &name));
		struct cursor ids = cursor_split(section, id_count * sizeof(uint64_t));
		const uint32_t *by_id =
			id_count ? index_map_find(&meta->event_of_id, cursor_u64(&ids)) : NULL;
		uint32_t event = by_id ? *by_id : i;

		if (*name && !section->failed && event < meta->events.count)
			meta->events.items[event].name = name;
	}
	return NULL;
}

static struct sonde_error *read_nodes(struct meta *meta, struct cursor *section)
{
	for (uint32_t left = cursor_u32(section); left && !section->failed; left--) {
		struct meta_node node = { cursor_u32(section), "" };

		/* Its total and its free memory. */
		cursor_array(section, 2, sizeof(uint64_t));
		TRY(read_string(meta, section, &node.cpus));
		TRY(vec_push(&meta->nodes, node));
	}
	return NULL;
}

static struct sonde_error *read_pmus(struct meta *meta, struct cursor *section)
{
	for (uint32_t left = cursor_u32(section); left && !section->failed; left--) {
		struct meta_pmu pmu = { "", cursor_u32(section) };

		TRY(read_string(meta, section, &pmu.name));
		TRY(vec_push(&meta->pmus, pmu));
	}
	return NULL;
}

static void read_groups(struct meta *meta, struct cursor *section)
{
	for (uint32_t left = cursor_u32(section); left && !section->failed; left--) {
		cursor_bytes(section, cursor_u32(section));
		uint64_t leader = cursor_u32(section);
		uint64_t size = cursor_u32(section);

		if (size && leader + size <= meta->events.count)
			meta->events.items[leader].group_size = size;
		else
			cursor_fail(section);
	}
}

static void read_clock(struct meta *meta, struct cursor *section)
{
	struct meta_clock clock;
	uint32_t version = cursor_u32(section);

	clock.clock_id = (int32_t)cursor_u32(section);
	clock.wall_ns = cursor_u64(section);
	clock.clock_ns = cursor_u64(section);
	if (version == 1 && !section->failed)
		meta->clock = clock;
}

static struct sonde_error *read_tracing_data(struct meta *meta, struct cursor *section)
{
	size_t size = cursor_left(section);

	meta->tracing_data = arena_copy(&meta->arena, section->next, size);
	meta->tracing_data_bytes = meta->tracing_data ? size : 0;
	return meta->tracing_data ? NULL : error_no_memory();
}

static struct sonde_error *read_section(struct meta *meta, uint64_t feature, struct cursor *section)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return read_tracing_data(meta, section) ?: trace_format_name_events(meta);
	case FEATURE_BUILD_ID:
		return read_build_ids(meta, section);
	case FEATURE_HOSTNAME:
		return read_string(meta, section, &meta->hostname);
	case FEATURE_OS_RELEASE:
		return read_string(meta, section, &meta->os_release);
	case FEATURE_VERSION:
		return read_string(meta, section, &meta->recorder_version);
	case FEATURE_ARCH:
		return read_string(meta, section, &meta->arch);
	case FEATURE_CPU_COUNT:
		meta->cpus_available = cursor_u32(section);
		meta->cpus_online = cursor_u32(section);
		return NULL;
	case FEATURE_CPU_DESCRIPTION:
		return read_string(meta, section, &meta->cpu_description);
	case FEATURE_CPUID:
		return read_string(meta, section, &meta->cpuid);
	case FEATURE_TOTAL_MEMORY:
		meta->memory_kb = cursor_u64(section);
		return NULL;
	case FEATURE_COMMAND_LINE:
		return read_command_line(meta, section);
	case FEATURE_EVENT_DESCRIPTION:
		return read_event_names(meta, section);
	case FEATURE_NUMA_TOPOLOGY:
		return read_nodes(meta, section);
	case FEATURE_PMU_MAPPINGS:
		return read_pmus(meta, section);
	case FEATURE_GROUP_DESCRIPTION:
		read_groups(meta, section);
		return NULL;
	case FEATURE_CLOCK_DATA:
		read_clock(meta, section);
		return NULL;
	default:
		return feature >= SIMPLEPERF_FIRST_FEATURE
			       ? simpleperf_read_section(meta, feature, section)
			       : NULL;
	}
}

struct sonde_error *features_read(struct meta *meta, uint64_t feature, struct cursor section)
{
	/* Recorders leave a section empty when they could not find the answer. */
	if (!section.failed && !cursor_left(&section))
		return NULL;
	if (!section.failed)
		TRY_WRAP(read_section(meta, feature, &section), "header section %" PRIu64, feature);
	TRY_WRAP(cursor_check(&section, "it"), "header section %" PRIu64, feature);
	return NULL;
}

static struct sonde_error *read_event_update(struct meta *meta, struct cursor *body)
{
	uint64_t kind = cursor_u64(body);
	const uint32_t *event = index_map_find(&meta->event_of_id, cursor_u64(body));

	if (kind != EVENT_UPDATE_NAME || !event)
		return NULL;
	return copy_padded(meta, body, cursor_left(body), &meta->events.items[*event].name);
}

/* One of sonde's facts, or from an old perf the name of a tracepoint. */
static struct sonde_error *read_event_type(struct meta *meta, struct cursor *body)
{
	uint64_t id = cursor_u64(body);

	if (id == FACT_MAGIC) {
		const char *key = cursor_string(body);
		const char *value = cursor_string(body);

		TRY(cursor_check(body, "a fact"));
		return meta_add_fact(meta, key, value);
	}
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == id)
			return copy_padded(meta, body, cursor_left(body), &event->name);
	return NULL;
}

struct sonde_error *features_read_record(struct meta *meta, const struct record *record)
{
	struct cursor body = record_body(record);
	uint64_t number;

	switch (record->type) {
	case RECORD_ATTR:
		TRY(features_read_event(meta, &body));
		return features_read_ids(meta, body);
	case RECORD_EVENT_TYPE:
		return read_event_type(meta, &body);
	case RECORD_TRACING_DATA:
		number = cursor_u32(&body);
		number = record->size_bytes - ALIGN_UP(number, 8);
		if (number <= TRACING_DATA_HEAD_BYTES)
			body = cursor_at(&body, number);
		return features_read(meta, FEATURE_TRACING_DATA, body);
	case RECORD_BUILD_ID:
		return read_build_id(meta, &body, record->misc);
	case RECORD_EVENT_UPDATE:
		return read_event_update(meta, &body);
	case RECORD_FEATURE:
		number = cursor_u64(&body);
		/* Other threads may be using what simpleperf's sections fill, and it writes no
		 * pipes. */
		return number < SIMPLEPERF_FIRST_FEATURE ? features_read(meta, number, body) : NULL;
	default:
		return record->type >= SIMPLEPERF_FIRST_RECORD
			       ? simpleperf_read_record(meta, record)
			       : NULL;
	}
}
