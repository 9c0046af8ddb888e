#include "output/runs.h"

#include "base/text.h"
#include "output/json.h"

static const char *const phase_names[] = { "running", "finished", "failed" };

static void write_label(FILE *stream, const char *label, size_t columns)
{
	text_write(stream, label);
	fprintf(stream, "%*s", (int)(columns - text_width(label)), "");
}

static const char *join_lines(char character)
{
	return character == '\n' ? "; " : NULL;
}

void runs_write_text(FILE *stream, const detached_state_vec *runs)
{
	size_t columns = strlen("Label");

	vec_for_each (run, runs)
		columns = MAX(columns, text_width(run->label));
	write_label(stream, "Label", columns);
	fputs("  Command  State       Elapsed\n", stream);
	vec_for_each (run, runs) {
		write_label(stream, run->label, columns);
		fprintf(stream, "  %-7s  %-8s  ", job_kind_names[run->kind],
			phase_names[run->phase]);
		if (run->elapsed_ns)
			fprintf(stream, "%7.1f s", (double)run->elapsed_ns / NS_PER_SECOND);
		else
			fprintf(stream, "%9s", "?");
		if (run->phase == DETACHED_FAILED) {
			fputs("  ", stream);
			text_write_replacing(stream, run->failure, join_lines);
		} else if (run->exit_status) {
			fprintf(stream, "  exit status %d", run->exit_status);
		}
		fputc('\n', stream);
	}
}

void runs_write_json(FILE *stream, const char *target, const detached_state_vec *runs)
{
	struct json json = json_begin_document(stream);

	json_string(&json, "target", target);
	json_begin_array(&json, "runs");
	vec_for_each (run, runs) {
		json_begin_object(&json, NULL);
		json_string(&json, "label", run->label);
		json_string(&json, "command", job_kind_names[run->kind]);
		json_string(&json, "state", phase_names[run->phase]);
		json_u64(&json, "elapsed_ns", run->elapsed_ns);
		if (run->phase == DETACHED_FINISHED)
			json_i64(&json, "exit_status", run->exit_status);
		if (run->phase == DETACHED_FAILED)
			json_string(&json, "error", run->failure);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
