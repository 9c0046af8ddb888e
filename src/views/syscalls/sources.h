/* The two kinds of recording that tell about system calls. Each also assesses the quality. */
#pragma once

#include "views/syscalls/rows.h"

/* From tallies, or from the tracepoints themselves. */
MUST_CHECK struct sonde_error *syscalls_read_calls(struct syscall_rows *rows,
						   struct recording *recording);

/* From time off the CPU. */
MUST_CHECK struct sonde_error *syscalls_read_waits(struct syscall_rows *rows,
						   struct recording *recording);
