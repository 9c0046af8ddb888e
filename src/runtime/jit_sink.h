/* Where the names of a process's JIT code go while it is recorded. */
#pragma once

#include "base/cursor.h"

enum jit_file_kind {
	/* More lines of its perf map, which start with a time mark. */
	JIT_FILE_MAP,
	/* All of its jitdump, once the recording is over. */
	JIT_FILE_DUMP,
};

struct jit_file {
	enum jit_file_kind kind;
	uint32_t pid;
	struct cursor content;
};

/* An implementation embeds this. */
struct jit_sink {
	struct sonde_error *(*save)(struct jit_sink *sink, const struct jit_file *file);
};
