#include "views/syscalls/rows.h"

struct sonde_error *syscall_rows_find(struct syscall_rows *rows, const char *name, uint32_t *row)
{
	TRY(intern_string(&rows->report->names, name, &name));
	TRY_INDEX(index_map, &rows->row_of_name, (uintptr_t)name, &rows->report->rows, row,
		  (struct syscall_row){ name });
	return NULL;
}

struct sonde_error *syscall_rows_add(struct syscall_rows *rows, const char *name,
				     const struct syscall_tally *tally, int32_t pid,
				     uint64_t process_id, const char *comm)
{
	struct syscall_report *report = rows->report;
	uint32_t row, place, own_row;

	TRY(syscall_rows_find(rows, name, &row));
	TRY(syscall_tally_merge(&report->rows.items[row].tally, tally));
	syscall_totals_add(&report->totals, &tally->totals);
	TRY_INDEX(quad_map, &rows->process_of_id, ((struct quad){ pid, process_id }),
		  &report->processes, &place, (struct syscall_process){ pid });

	struct syscall_process *process = &report->processes.items[place];

	if (tally->totals.last_ns >= process->totals.last_ns)
		TRY(intern_string(&report->names, comm, &process->comm));
	syscall_totals_add(&process->totals, &tally->totals);
	TRY_INDEX(quad_map, &rows->row_of_process, ((struct quad){ place, row }), &process->rows,
		  &own_row, (struct syscall_row){ report->rows.items[row].name });
	return syscall_tally_merge(&process->rows.items[own_row].tally, tally);
}

static int compare_totals(const struct syscall_totals *a, const struct syscall_totals *b)
{
	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->calls, a->calls);
}

static int compare_rows(const void *left, const void *right)
{
	const struct syscall_row *a = left, *b = right;

	return compare_totals(&a->tally.totals, &b->tally.totals) ?: strcmp(a->name, b->name);
}

static int compare_processes(const void *left, const void *right)
{
	const struct syscall_process *a = left, *b = right;

	return compare_totals(&a->totals, &b->totals) ?: COMPARE(a->pid, b->pid);
}

void syscall_rows_finish(struct syscall_rows *rows)
{
	struct syscall_report *report = rows->report;
	size_t kept = 0;

	/* A call that never returns, such as exit, has only stacks. */
	vec_for_each (row, &report->rows) {
		weighed_stacks_sort(&row->stacks);
		if (row->tally.totals.calls || row->tally.totals.unfinished)
			report->rows.items[kept++] = *row;
		else
			weighed_stacks_free(&row->stacks);
	}
	report->rows.count = kept;
	vec_sort(&report->rows, compare_rows);
	vec_sort(&report->processes, compare_processes);
	vec_for_each (process, &report->processes)
		vec_sort(&process->rows, compare_rows);
}

void syscall_rows_free(struct syscall_rows *rows)
{
	index_map_free(&rows->row_of_name);
	quad_map_free(&rows->process_of_id);
	quad_map_free(&rows->row_of_process);
}
