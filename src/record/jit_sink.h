/* Where the files that name a process's JIT code go once a recording is over. */
#pragma once

#include "base/error.h"

enum jit_file_kind {
	JIT_FILE_MAP,
	JIT_FILE_DUMP,
};

struct jit_file {
	enum jit_file_kind kind;
	uint32_t pid;
	/* A regular file, to be taken whole whatever its position. */
	int fd;
};

/* An implementation embeds this. */
struct jit_sink {
	struct sonde_error *(*save)(struct jit_sink *sink, const struct jit_file *file);
};
