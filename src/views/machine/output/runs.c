#include "views/machine/output/runs.h"

#include "format/json.h"
#include "format/text_table.h"

static const char *const phase_names[] = { "running", "finished", "failed" };

static void add_outcome(struct text_table *table, const struct detached_state *run)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (run->is_paused)
		buffer_append_string(&text, "paused");
	if (run->phase != DETACHED_FAILED && run->exit_status)
		buffer_printf(&text, "exit status %d", run->exit_status);
	for (const char *next = run->failure; run->phase == DETACHED_FAILED && *next; next++)
		buffer_append(&text, *next == '\n' ? "; " : next, *next == '\n' ? 2 : 1);
	table->cells.failed |= text.failed;
	text_table_add(table, buffer_string(&text));
}

struct sonde_error *runs_write_text(FILE *stream, const detached_state_vec *runs)
{
	static const struct text_column columns[] = {
		{ "Label", .keeps_left = true },
		{ "Command", .keeps_left = true },
		{ "State", .keeps_left = true, .min_width = 8 },
		{ "Elapsed", .min_width = 9 },
		{ "", .keeps_left = true },
	};
	CLEANUP(text_table_free)
	struct text_table table = { columns, ARRAY_SIZE(columns), .has_no_rule = true };

	vec_for_each (run, runs) {
		text_table_add(&table, run->label);
		text_table_add(&table, measurement_kind_names[run->kind]);
		text_table_add(&table, phase_names[run->phase]);
		if (run->elapsed_ns)
			text_table_printf(&table, "%.1f s",
					  (double)run->elapsed_ns / NS_PER_SECOND);
		else
			text_table_add(&table, "?");
		add_outcome(&table, run);
	}
	return text_table_write(&table, stream);
}

void runs_write_json(FILE *stream, const char *target, const detached_state_vec *runs)
{
	struct json json = json_begin_document(stream);

	json_string(&json, "target", target);
	json_begin_array(&json, "runs");
	vec_for_each (run, runs) {
		json_begin_object(&json, NULL);
		json_string(&json, "label", run->label);
		json_string(&json, "command", measurement_kind_names[run->kind]);
		json_string(&json, "state", phase_names[run->phase]);
		json_u64(&json, "elapsed_ns", run->elapsed_ns);
		if (run->phase == DETACHED_RUNNING)
			json_bool(&json, "paused", run->is_paused);
		if (run->phase == DETACHED_FINISHED)
			json_i64(&json, "exit_status", run->exit_status);
		if (run->phase == DETACHED_FAILED)
			json_string(&json, "error", run->failure);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
