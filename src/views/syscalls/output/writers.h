/* The outputs of sonde syscalls. Write errors stay on the stream. */
#pragma once

#include "views/syscalls/syscalls.h"

struct syscall_output {
	FILE *stream;
	/* Each call comes first, as a line or an object. */
	bool lists_each;
	/* For text. With 0, no name is shortened. */
	unsigned int columns;
};

/* These read the recording into @report, which starts zeroed, as calls are written on the way. */
typedef struct sonde_error *syscalls_writer(const struct syscall_output *output,
					    struct recording *recording,
					    struct syscall_report *report);

MUST_CHECK syscalls_writer syscalls_write_text, syscalls_write_json;
