/* System calls for people. */
#include <inttypes.h>

#include "base/text.h"
#include "format/amount.h"
#include "format/pad.h"
#include "format/text_table.h"
#include "views/syscalls/output/writers.h"
#include "views/waits/output/writers.h"

enum {
	SHOWN_PROCESSES = 10,
	ROWS_PER_PROCESS = 5,
	ROWS_WITH_STACKS = 5,
	COMM_COLUMNS = 15,
	/* A larger argument or result is most likely an address or a set of flags. */
	LARGEST_DECIMAL = 99999,
};

static void write_number(FILE *stream, int64_t number)
{
	fprintf(stream,
		number >= -LARGEST_DECIMAL && number <= LARGEST_DECIMAL ? "%" PRId64 : "0x%" PRIx64,
		number);
}

static void write_line(void *stream, const struct syscall_line *line)
{
	const struct syscall *call = line->call;
	uint64_t start_us = call->time.start_ns / NS_PER_US;

	fprintf(stream, "%6" PRIu64 ".%06" PRIu64 " %10s  ", start_us / 1000000, start_us % 1000000,
		call->outcome == SYSCALL_TIMED ? amount_duration(call->time.length_ns).text : "-");
	pad_write_left(stream, line->comm, COMM_COLUMNS);
	fprintf(stream, " %7d  %s(", call->tid, line->name);
	for (size_t i = 0; call->outcome != SYSCALL_UNTIMED && i < SYSCALL_ARGUMENT_COUNT; i++) {
		fputs(i ? ", " : "", stream);
		write_number(stream, (int64_t)call->arguments[i]);
	}
	fputs(call->outcome == SYSCALL_UNTIMED ? "...) = " : ") = ", stream);
	if (call->outcome == SYSCALL_UNFINISHED || call->outcome == SYSCALL_LAST)
		putc('?', stream);
	else if (syscall_error(call))
		fprintf(stream, "-1 %s", syscall_error_name(syscall_error(call)).text);
	else
		write_number(stream, call->result);
	putc('\n', stream);
}

static const char *bound(const struct syscall_report *report)
{
	return report->is_incomplete ? ">=" : "";
}

static void append_remarks(struct buffer *text, const struct syscall_tally *tally)
{
	const struct syscall_totals *totals = &tally->totals;

	for (unsigned int error = 1; totals->errors && error <= SYSCALL_MAX_ERROR; error++)
		if (syscall_tally_errors(tally, error))
			buffer_printf(text, "%s%s %s", text->bytes.count ? ", " : "",
				      amount_count(syscall_tally_errors(tally, error)).text,
				      syscall_error_name(error).text);
	if (totals->unfinished)
		buffer_printf(text, "%s%s unfinished after %s", text->bytes.count ? "; " : "",
			      amount_count(totals->unfinished).text,
			      amount_duration(totals->unfinished_ns).text);
}

static struct sonde_error *write_rows(FILE *stream, const struct syscall_report *report,
				      const syscall_row_vec *rows, size_t limit, int indent)
{
	const struct text_column headings[] = {
		{ report->has_only_waits ? "Waits" : "Calls" },
		{ report->has_only_waits ? "" : "Errors" },
		{ "Total" },
		{ "p99" },
		{ "Longest" },
		{ "Name", .keeps_left = true },
		{ "", .keeps_left = true },
	};
	CLEANUP(text_table_free)
	struct text_table table = { headings, ARRAY_SIZE(headings), indent, .has_no_rule = true };
	CLEANUP(buffer_free) struct buffer remarks = { 0 };

	for (size_t i = 0; i < MIN(rows->count, limit); i++) {
		const struct syscall_tally *tally = &rows->items[i].tally;
		const struct syscall_totals *totals = &tally->totals;
		const uint64_t times_ns[] = { totals->total_ns, syscall_tally_p99_ns(tally),
					      totals->max_ns };

		text_table_printf(&table, "%s%s", bound(report), amount_count(totals->calls).text);
		text_table_printf(&table, "%s%s", totals->errors ? bound(report) : "",
				  totals->errors ? amount_count(totals->errors).text : "");
		for (size_t j = 0; j < ARRAY_SIZE(times_ns); j++)
			text_table_add(&table, totals->calls > totals->untimed
						       ? amount_duration(times_ns[j]).text
						       : "-");
		text_table_add(&table, rows->items[i].name);
		buffer_clear(&remarks);
		append_remarks(&remarks, tally);
		text_table_add(&table, buffer_string(&remarks));
	}
	TRY(buffer_check(&remarks));
	return text_table_write(&table, stream);
}

static void write_totals(FILE *stream, const struct syscall_report *report,
			 const struct syscall_totals *totals)
{
	fprintf(stream, "%s%s %s%s", bound(report), amount_count(totals->calls).text,
		report->has_only_waits ? "wait" : "call", totals->calls == 1 ? "" : "s");
	if (!report->has_only_waits)
		fprintf(stream, ", %s%s failed", bound(report), amount_count(totals->errors).text);
	fprintf(stream, ", %s%s in all\n", bound(report), amount_duration(totals->total_ns).text);
}

static struct sonde_error *write_processes(FILE *stream, const struct syscall_report *report)
{
	size_t count = report->processes.count;

	for (size_t i = 0; count > 1 && i < MIN(count, (size_t)SHOWN_PROCESSES); i++) {
		const struct syscall_process *process = &report->processes.items[i];

		putc('\n', stream);
		text_write(stream, process->comm);
		fprintf(stream, " (%d): ", process->pid);
		write_totals(stream, report, &process->totals);
		TRY(write_rows(stream, report, &process->rows, ROWS_PER_PROCESS, 2));
	}
	if (count > SHOWN_PROCESSES)
		fprintf(stream, "\n%zu more processes are in --format json\n",
			count - SHOWN_PROCESSES);
	return NULL;
}

/* The calls that take longest, and the one that is made most. */
static struct sonde_error *write_stacks(const struct syscall_output *output,
					const struct syscall_report *report)
{
	const struct syscall_row *commonest = report->rows.items;

	vec_for_each (row, &report->rows)
		if (row->tally.totals.calls > commonest->tally.totals.calls)
			commonest = row;
	vec_for_each (row, &report->rows) {
		if (!row->stacks.list.count ||
		    (row - report->rows.items >= ROWS_WITH_STACKS && row != commonest))
			continue;
		fprintf(output->stream, "\n%s is called from\n", row->name);
		TRY(weighed_stacks_write_text(output->stream, &row->stacks, "", output->columns));
	}
	return NULL;
}

struct sonde_error *syscalls_write_text(const struct syscall_output *output,
					struct recording *recording, struct syscall_report *report)
{
	FILE *stream = output->stream;

	report->on_line = output->lists_each ? write_line : NULL;
	report->context = stream;
	TRY(syscall_report_read(report, recording));
	fprintf(stream, "%s%s: ", output->lists_each ? "\n" : "",
		report->has_only_waits ? "Blocked in system calls" : "System calls");
	write_totals(stream, report, &report->totals);
	if (report->rows.count) {
		putc('\n', stream);
		TRY(write_rows(stream, report, &report->rows, SIZE_MAX, 0));
	}
	if (report->unknown_waits)
		fprintf(stream, "Left out: %s in waits whose call was not seen\n",
			amount_duration(report->unknown_ns).text);
	TRY(write_processes(stream, report));
	return write_stacks(output, report);
}
