#include "cli/call_flags.h"

#define FIELD(member) offsetof(struct call_flags, member)

const char *const probe_method_names[] = { "auto", "breakpoint", "uprobe", NULL };

const struct flag call_flags[] = {
	{ 'f', "function", "NAME", FLAG_STRINGS, FIELD(timing.names),
	  "time its calls; may be repeated; kprobe:NAME is the kernel's" },
	{ 0, "slower-than", "TIME", FLAG_DURATION, FIELD(slower_than_ns),
	  "what counts as a slow call" },
	{ 0, "method", "METHOD", FLAG_CHOICE, FIELD(timing.method),
	  "how to see calls (default: uprobes where they are allowed)", probe_method_names },
	{ 0, "binary", "PATH", FLAG_STRINGS, FIELD(timing.binaries),
	  "with --target: a library there that has the function" },
	{ 0 },
};
