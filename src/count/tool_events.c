#include "count/tool_events.h"

#include "base/buffer.h"

enum {
	TOOL_DURATION,
	TOOL_USER,
	TOOL_SYSTEM,
	TOOL_EVENTS
};

static const char *const names[] = { "duration_time", "user_time", "system_time" };

/* TOOL_EVENTS if it is none of them. */
static size_t find_tool_event(const char *name, size_t length)
{
	size_t tool = 0;

	while (tool < TOOL_EVENTS &&
	       (strlen(names[tool]) != length || strncmp(name, names[tool], length) != 0))
		tool++;
	return tool;
}

struct sonde_error *tool_events_substitute(const char *events, struct arena *arena,
					   const char **result)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	while (*events) {
		size_t length = strcspn(events, ",{} ") ?: 1;
		size_t tool = find_tool_event(events, length);

		if (tool < TOOL_EVENTS)
			buffer_printf(&text, "dummy/name=%s/u", names[tool]);
		else
			buffer_append(&text, events, length);
		events += length;
	}
	TRY(buffer_check(&text));
	*result = arena_strdup(arena, buffer_string(&text));
	return *result ? NULL : error_no_memory();
}

void tool_events_fill(struct count_table *table, const struct child_result *command)
{
	vec_for_each (row, &table->rows) {
		size_t tool = find_tool_event(row->label.event, strlen(row->label.event));
		uint64_t time_ns = table->elapsed_ns;

		if (tool == TOOL_EVENTS || !count_row_is_dummy(row))
			continue;
		row->label.unit = "ns";
		row->count = (struct sonde_count){ 0 };
		if (tool != TOOL_DURATION && !command)
			continue;
		row->count.running_ns = row->count.enabled_ns = time_ns;
		if (tool != TOOL_DURATION)
			time_ns = tool == TOOL_USER ? command->user_ns : command->system_ns;
		row->count.value = row->count.raw = time_ns;
	}
}
