/* Records that describe the kernel's code: its own, and that of its modules and BPF programs. */
#pragma once

#include "base/notes.h"
#include "perfdata/build.h"

/* A zeroed one is ready, and stays idle unless it has described the kernel. */
struct kernel_code {
	bool is_described;
	/* Of the latest change to any device or module. */
	int64_t uevent_number;
	VEC(struct kernel_module) modules;
};

/* All that is there when a recording starts. */
MUST_CHECK struct sonde_error *
kernel_code_describe(struct kernel_code *code, const struct builder *builder, struct notes *notes);

/* The modules that have been loaded since the last call. The kernel does not report those. */
MUST_CHECK struct sonde_error *kernel_code_update(struct kernel_code *code,
						  const struct builder *builder);

void kernel_code_free(struct kernel_code *code);
