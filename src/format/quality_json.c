#include "format/quality_json.h"

static void write_truncations(struct json *json, const struct truncation_counts *counts)
{
	json_begin_object(json, "truncated_by_cause");
	for (enum truncation cause = TRUNCATION_UNKNOWN; cause < TRUNCATION_COUNT; cause++)
		if (counts->stacks[cause])
			json_u64(json, truncation_name(cause), counts->stacks[cause]);
	json_end_object(json);
}

void quality_write_json(struct json *json, const struct quality *quality)
{
	json_begin_object(json, "quality");
	json_u64(json, "samples", quality->samples);
	json_u64(json, "lost_samples", quality->lost_samples);
	json_u64(json, "truncated_stacks", quality->truncated_stacks);
	if (quality->truncated_stacks)
		write_truncations(json, &quality->truncations);
	if (quality_lacks_frame_pointers(quality))
		json_u64(json, "callerless_stacks", quality->callerless_stacks);
	json_u64(json, "unresolved_samples", quality->unresolved_samples);
	json_bool(json, "partial_file", quality->partial_file);
	json_bool(json, "user_only", quality->user_only);
	json_bool(json, "wall_clock", quality->wall_clock);
	if (quality->cpu_time_ns) {
		json_u64(json, "cpu_time_ns", quality->cpu_time_ns);
		json_double(json, "explained_percent", quality->explained_percent);
	}
	if (quality->own_cost_ns)
		json_u64(json, "own_cost_ns", quality->own_cost_ns);
	if (quality->throttled_cgroup) {
		json_string(json, "throttled_cgroup", quality->throttled_cgroup);
		json_u64(json, "throttled_ns", quality->throttled_ns);
	}
	json_begin_array(json, "warnings");
	vec_for_each (warning, &quality->warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
	json_end_object(json);
}
