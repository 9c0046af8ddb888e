#include "perfdata/file/writer_features.h"

#include "perfdata/build.h"

enum {
	COMPRESSION_ZSTD = 1,
	CLOCK_DATA_VERSION = 1
};

uint32_t feature_attr_bytes(const struct meta *meta)
{
	size_t used = PERF_ATTR_SIZE_VER5;

	vec_for_each (event, &meta->events)
		for (size_t i = used; i < sizeof(event->attr); i++)
			if (((const uint8_t *)&event->attr)[i])
				used = i + 1;
	return ALIGN_UP(used, sizeof(uint64_t));
}

void feature_encode_attr(struct buffer *out, const struct meta_event *event, uint32_t attr_bytes)
{
	struct perf_event_attr attr = event->attr;

	attr.size = attr_bytes;
	buffer_append(out, &attr, attr_bytes);
}

static void encode_string(struct buffer *out, const char *string)
{
	static const uint64_t zeros;

	if (!string)
		return;
	size_t length = strlen(string);
	size_t padded = ALIGN_UP(length + 1, sizeof(zeros));

	build_u32(out, padded);
	buffer_append(out, string, length);
	buffer_append(out, &zeros, padded - length);
}

/* The entries are records, so a pipe takes them as they are. */
static void encode_build_ids(struct buffer *out, const struct meta *meta)
{
	vec_for_each (binary, &meta->binaries) {
		uint16_t mode = binary->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
		size_t begin = build_begin(out, RECORD_BUILD_ID, mode | BUILD_ID_RECORD_HAS_SIZE);

		build_u32(out, NO_PID);
		buffer_append(out, binary->build_id.bytes, sizeof(binary->build_id.bytes));
		buffer_append(out, (uint8_t[4]){ binary->build_id.size }, 4);
		buffer_append(out, binary->path, strlen(binary->path) + 1);
		build_end(out, begin);
	}
}

static void encode_command_line(struct buffer *out, const struct meta *meta)
{
	if (meta->command_line.count)
		build_u32(out, meta->command_line.count);
	vec_for_each (word, &meta->command_line)
		encode_string(out, *word);
}

static void encode_events(struct buffer *out, const struct meta *meta)
{
	uint32_t attr_bytes = feature_attr_bytes(meta);

	build_u32(out, meta->events.count);
	build_u32(out, attr_bytes);
	vec_for_each (event, &meta->events) {
		feature_encode_attr(out, event, attr_bytes);
		build_u32(out, event->ids.count);
		encode_string(out, event->name ? event->name : "");
		buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	}
}

static void encode_groups(struct buffer *out, const struct meta *meta)
{
	uint32_t count = 0;

	vec_for_each (event, &meta->events)
		count += event->group_size > 1;
	if (count)
		build_u32(out, count);
	vec_for_each (event, &meta->events) {
		if (event->group_size <= 1)
			continue;
		encode_string(out, "{anon_group}");
		build_u32(out, event - meta->events.items);
		build_u32(out, event->group_size);
	}
}

/* Sizes of memory are left as 0. */
static void encode_nodes(struct buffer *out, const struct meta *meta)
{
	if (meta->nodes.count)
		build_u32(out, meta->nodes.count);
	vec_for_each (node, &meta->nodes) {
		build_u32(out, node->number);
		build_u64(out, 0);
		build_u64(out, 0);
		encode_string(out, node->cpus);
	}
}

static void encode_pmus(struct buffer *out, const struct meta *meta)
{
	if (meta->pmus.count)
		build_u32(out, meta->pmus.count);
	vec_for_each (pmu, &meta->pmus) {
		build_u32(out, pmu->type);
		encode_string(out, pmu->name);
	}
}

/* Only its presence counts. */
static void encode_branch_stack(struct buffer *out, const struct meta *meta)
{
	vec_for_each (event, &meta->events) {
		if ((event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
		    !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)) {
			build_u64(out, 0);
			return;
		}
	}
}

static void encode_compression(struct buffer *out, const struct compression *compression)
{
	if (!compression->level)
		return;
	build_u32(out, 0);
	build_u32(out, COMPRESSION_ZSTD);
	build_u32(out, compression->level);
	build_u32(out, compression->plain_bytes / MAX(compression->packed_bytes, 1));
	build_u32(out, WRITER_CHUNK_BYTES);
}

static void encode_clock(struct buffer *out, const struct meta_clock *clock)
{
	if (!clock->wall_ns)
		return;
	build_u32(out, CLOCK_DATA_VERSION);
	build_u32(out, clock->clock_id);
	build_u64(out, clock->wall_ns);
	build_u64(out, clock->clock_ns);
}

static void encode_cpu_count(struct buffer *out, const struct meta *meta)
{
	if (!meta->cpus_available)
		return;
	build_u32(out, meta->cpus_available);
	build_u32(out, meta->cpus_online);
}

void feature_encode(struct buffer *out, enum perfdata_feature feature, const struct meta *meta,
		    const struct compression *compression)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return buffer_append(out, meta->tracing_data, meta->tracing_data_bytes);
	case FEATURE_BUILD_ID:
		return encode_build_ids(out, meta);
	case FEATURE_HOSTNAME:
		return encode_string(out, meta->hostname);
	case FEATURE_OS_RELEASE:
		return encode_string(out, meta->os_release);
	case FEATURE_VERSION:
		return encode_string(out, meta->recorder_version);
	case FEATURE_ARCH:
		return encode_string(out, meta->arch);
	case FEATURE_CPU_COUNT:
		return encode_cpu_count(out, meta);
	case FEATURE_CPU_DESCRIPTION:
		return encode_string(out, meta->cpu_description);
	case FEATURE_CPUID:
		return encode_string(out, meta->cpuid);
	case FEATURE_TOTAL_MEMORY:
		return buffer_append(out, &meta->memory_kb, meta->memory_kb ? sizeof(uint64_t) : 0);
	case FEATURE_COMMAND_LINE:
		return encode_command_line(out, meta);
	case FEATURE_EVENT_DESCRIPTION:
		return encode_events(out, meta);
	case FEATURE_NUMA_TOPOLOGY:
		return encode_nodes(out, meta);
	case FEATURE_BRANCH_STACK:
		return encode_branch_stack(out, meta);
	case FEATURE_PMU_MAPPINGS:
		return encode_pmus(out, meta);
	case FEATURE_GROUP_DESCRIPTION:
		return encode_groups(out, meta);
	case FEATURE_COMPRESSED:
		return encode_compression(out, compression);
	case FEATURE_CLOCK_DATA:
		return encode_clock(out, &meta->clock);
	default:
		return;
	}
}
