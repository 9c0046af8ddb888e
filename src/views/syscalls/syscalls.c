#include "views/syscalls/syscalls.h"

#include "perfdata/wait_cause.h"
#include "views/syscalls/sources.h"

struct sonde_error *syscall_report_read(struct syscall_report *report, struct recording *recording)
{
	CLEANUP(syscall_rows_free) struct syscall_rows rows = { report };

	report->has_only_waits = wait_causes_are_recorded(recording->meta);
	TRY((report->has_only_waits ? syscalls_read_waits : syscalls_read_calls)(&rows, recording));
	syscall_rows_finish(&rows);
	return NULL;
}

static void free_rows(syscall_row_vec *rows)
{
	vec_for_each (row, rows) {
		syscall_tally_free(&row->tally);
		weighed_stacks_free(&row->stacks);
	}
	vec_free(rows);
}

void syscall_report_free(struct syscall_report *report)
{
	free_rows(&report->rows);
	vec_for_each (process, &report->processes)
		free_rows(&process->rows);
	vec_free(&report->processes);
	quality_free(&report->quality);
	intern_table_free(&report->names);
}
