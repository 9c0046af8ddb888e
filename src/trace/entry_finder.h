/* Where the functions of one name start, in processes that run. */
#pragma once

#include "trace/live_code.h"

/* Set @name and @code in a zeroed one. */
struct entry_finder {
	const char *name;
	struct live_code *code;
	bool was_found;

	/* The name is that of a function which picks one of several others when it is loaded. */
	bool is_indirect;
	/* By binary_index(). */
	VEC(struct entry_offsets) binaries;
};

struct entries {
	u64_vec functions;
	/* What the dynamic linker calls for debuggers, before a new library's constructors. */
	u64_vec loader_hooks;
};

/* Appends the addresses in the process of thread @tid, as it is now. */
MUST_CHECK struct sonde_error *entry_finder_list(struct entry_finder *finder, int32_t pid,
						 int32_t tid, struct entries *entries);

/* Why no call has been seen. */
MAKES_ERROR struct sonde_error *entry_finder_explain_miss(const struct entry_finder *finder);

void entry_finder_free(struct entry_finder *finder);
void entries_free(struct entries *entries);
