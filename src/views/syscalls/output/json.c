/* System calls for programs. */
#include "format/quality_json.h"
#include "views/syscalls/output/writers.h"
#include "views/waits/output/writers.h"

struct document {
	FILE *stream;
	bool has_begun;
	struct json json;
};

/* Nothing is written before the recording has been accepted. */
static struct json *begin(struct document *document, bool lists_each)
{
	if (document->has_begun)
		return &document->json;
	document->has_begun = true;
	document->json = json_begin_document(document->stream);
	if (lists_each)
		json_begin_array(&document->json, "each");
	return &document->json;
}

static void write_line(void *context, const struct syscall_line *line)
{
	struct json *json = begin(context, true);
	const struct syscall *call = line->call;
	bool has_returned = call->outcome == SYSCALL_TIMED || call->outcome == SYSCALL_UNTIMED;

	json_begin_object(json, NULL);
	json_string(json, "name", line->name);
	json_i64(json, "pid", call->key.pid);
	json_i64(json, "tid", call->tid);
	json_string(json, "comm", line->comm);
	if (call->outcome != SYSCALL_UNTIMED) {
		json_u64(json, "start_ns", call->time.start_ns);
		json_begin_array(json, "arguments");
		for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
			json_address(json, NULL, call->arguments[i]);
		json_end_array(json);
	}
	if (call->outcome == SYSCALL_TIMED)
		json_u64(json, "duration_ns", call->time.length_ns);
	if (has_returned)
		json_i64(json, "result", call->result);
	if (has_returned && syscall_error(call))
		json_string(json, "error", syscall_error_name(syscall_error(call)).text);
	json_end_object(json);
}

static void write_counts(struct json *json, const struct syscall_tally *tally)
{
	json_u64(json, "calls", tally->totals.calls);
	json_u64(json, "errors", tally->totals.errors);
	json_begin_object(json, "errors_by_errno");
	for (unsigned int error = 1; tally->totals.errors && error <= SYSCALL_MAX_ERROR; error++)
		if (syscall_tally_errors(tally, error))
			json_u64(json, syscall_error_name(error).text,
				 syscall_tally_errors(tally, error));
	json_end_object(json);
	json_u64(json, "untimed", tally->totals.untimed);
	json_u64(json, "unfinished", tally->totals.unfinished);
	json_u64(json, "unfinished_ns", tally->totals.unfinished_ns);
}

static void write_rows(struct json *json, const struct syscall_report *report,
		       const syscall_row_vec *rows)
{
	json_begin_array(json, "syscalls");
	vec_for_each (row, rows) {
		json_begin_object(json, NULL);
		json_string(json, "name", row->name);
		if (report->has_only_waits) {
			json_null(json, "calls");
			json_null(json, "errors");
			json_u64(json, "waits", row->tally.totals.calls);
		} else {
			write_counts(json, &row->tally);
		}
		json_u64(json, "total_ns", row->tally.totals.total_ns);
		json_u64(json, "p99_ns", syscall_tally_p99_ns(&row->tally));
		json_u64(json, "max_ns", row->tally.totals.max_ns);
		if (report->is_incomplete)
			json_bool(json, "at_least", true);
		if (rows == &report->rows)
			weighed_stacks_write_json(json, "stacks", &row->stacks,
						  report->has_only_waits ? "waits" : "calls");
		json_end_object(json);
	}
	json_end_array(json);
}

struct sonde_error *syscalls_write_json(const struct syscall_output *output,
					struct recording *recording, struct syscall_report *report)
{
	struct document document = { output->stream };

	report->on_line = output->lists_each ? write_line : NULL;
	report->context = &document;
	TRY(syscall_report_read(report, recording));

	struct json *json = begin(&document, output->lists_each);

	if (output->lists_each)
		json_end_array(json);
	json_string(json, "measures", report->has_only_waits ? "waits" : "calls");
	json_bool(json, "complete", !report->is_incomplete);
	json_u64(json, "lost_records", report->lost_records);
	if (report->has_only_waits) {
		json_u64(json, "unknown_waits", report->unknown_waits);
		json_u64(json, "unknown_waits_ns", report->unknown_ns);
	}
	write_rows(json, report, &report->rows);
	json_begin_array(json, "processes");
	vec_for_each (process, &report->processes) {
		json_begin_object(json, NULL);
		json_i64(json, "pid", process->pid);
		json_string(json, "comm", process->comm);
		write_rows(json, report, &process->rows);
		json_end_object(json);
	}
	json_end_array(json);
	quality_write_json(json, &report->quality);
	json_end_object(json);
	return NULL;
}
