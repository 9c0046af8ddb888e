/*
 * Vendors' tables, and the formulas of their metrics. The input is /proc/cpuinfo, a map, events and
 * metrics, with a zero byte after each. The CPU decides whose repository those are read as.
 */
#include "base/cursor.h"
#include "cli/scope_flags.h"
#include "fuzz.h"
#include "metric/value.h"

#define ARM_FOLDER "tables/data/pmu/cpu/"

static const char *cpuinfo;

static struct sonde_error *read_file(const struct machine *machine, const char *path,
				     size_t limit_bytes, struct buffer *content)
{
	if (!equal_string(path, "/proc/cpuinfo"))
		return scope_flags_machine().read(machine, path, limit_bytes, content);
	buffer_append_string(content, cpuinfo);
	return buffer_check(content);
}

static void put_text(const char *intel_path, const char *arm_path, const char *text)
{
	fuzz_put(intel_path, text, strlen(text));
	fuzz_put(arm_path, text, strlen(text));
}

static struct sonde_error *work_out(const struct machine *machine, const char *name)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(metric_set_free) struct metric_set set = { 0 };
	CLEANUP(vec_free) metric_count_vec counts = { 0 };
	struct metric_request request = { { &name, 1 }, .notes = &notes };

	TRY(metric_set_open(&set, machine, &request, &events));
	for (uint64_t i = 0; i < events.request_count; i++)
		TRY(vec_push(&counts, (struct metric_count){ { i, 1, 1 }, true }));
	vec_for_each (chosen, &set.chosen)
		metric_evaluate(chosen->metric, counts.items, NS_PER_SECOND);
	return NULL;
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	struct cursor input = cursor_over(bytes, size_bytes);
	struct machine machine = scope_flags_machine();

	machine.read = read_file;
	cpuinfo = cursor_string(&input);
	put_text("tables/mapfile.csv", ARM_FOLDER "mapping.json", cursor_string(&input));
	put_text("tables/events.json", "tables/pmu/events.json", cursor_string(&input));
	put_text("tables/metrics.json", ARM_FOLDER "specifications/metrics.json",
		 cursor_string(&input));
	setenv("SONDE_TABLES", "tables", true);
	return work_out(&machine, "Group");
}
