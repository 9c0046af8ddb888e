/* Filling in the rows of a struct syscall_report, from whichever kind of recording. */
#pragma once

#include "base/index.h"
#include "views/syscalls/syscalls.h"

/* Set the report and leave the rest zeroed. */
struct syscall_rows {
	struct syscall_report *report;
	struct index_map row_of_name;
	struct quad_map process_of_id, row_of_process;
};

/* Yields the place among the report's rows. */
MUST_CHECK struct sonde_error *syscall_rows_find(struct syscall_rows *rows, const char *name,
						 uint32_t *row);

/* @process tells apart those with one @pid. Of its names, that with the latest call stands. */
MUST_CHECK struct sonde_error *syscall_rows_add(struct syscall_rows *rows, const char *name,
						const struct syscall_tally *tally, int32_t pid,
						uint64_t process, const char *comm);

/* Sorts them. Nothing can be added afterwards. */
void syscall_rows_finish(struct syscall_rows *rows);

void syscall_rows_free(struct syscall_rows *rows);
