/* The code of a kernel that has no vmlinux: as `record --kcore` saved it, or as it is running. */
#pragma once

#include "binary/binary.h"

/* Fills the empty @code with @symbol's, which is of the kernel or a module. */
MUST_CHECK struct sonde_error *kernel_memory_read(struct binary *binary,
						  const struct symbol *symbol, struct buffer *code);
