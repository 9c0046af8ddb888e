/* The system calls of a recording, by name and by process. */
#pragma once

#include "perfdata/syscall_tally.h"
#include "replay/quality.h"
#include "views/waits/weighed_stacks.h"

struct syscall_row {
	const char *name;
	struct syscall_tally tally;
	/* Each ends in the name of its thread. A process's own rows have none. */
	struct weighed_stacks stacks;
};

/* The longest total first. */
typedef VEC(struct syscall_row) syscall_row_vec;

struct syscall_process {
	int32_t pid;
	/* Its name when it made its last call. */
	const char *comm;
	struct syscall_totals totals;
	syscall_row_vec rows;
};

/* What is known of a call beside struct syscall. The strings last only for that call. */
struct syscall_line {
	const struct syscall *call;
	const char *name, *comm;
};

/* A zeroed one is ready. */
struct syscall_report {
	/* Optional: gets each call of a recording that has them one by one, as it ends. */
	void (*on_line)(void *context, const struct syscall_line *line);
	void *context;

	syscall_row_vec rows;
	VEC(struct syscall_process) processes;
	struct syscall_totals totals;
	/* The recording has only time off the CPU, so the tallies' calls are waits. */
	bool has_only_waits;
	/* Then these are the waits whose call was not seen. */
	uint64_t unknown_waits, unknown_ns;
	/* Calls are missing, so every figure is a lower bound. */
	bool is_incomplete;
	uint64_t lost_records;
	struct quality quality;
	struct intern_table names;
};

/* Reads all of a freshly opened recording, whose notes must outlive @report. */
MUST_CHECK struct sonde_error *syscall_report_read(struct syscall_report *report,
						   struct recording *recording);
void syscall_report_free(struct syscall_report *report);
