#include "perfdata/truncation.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>

static const struct {
	const char *name;
	/* Goes on from "12 of them". */
	const char *explanation;
	bool needs_user_chains;
} causes[TRUNCATION_COUNT] = {
	[TRUNCATION_UNKNOWN] = { "unknown",
				 "lack their outer callers for a reason that was not recorded" },
	[TRUNCATION_SMALL_COPY] = { "small_copy",
				    "were deeper than their copy: record with --call-graph auto,65528, which copies the most that the kernel can" },
	[TRUNCATION_LARGEST_COPY] = { "largest_copy",
				      "are deeper than the kernel can copy: frame pointers lead on for kernel.perf_event_max_stack frames, in code that is built with " FRAME_POINTER_FLAGS,
				      true },
	[TRUNCATION_ABSENT_PAGE] = { "absent_page",
				     "end at a page that was not in memory, such as the unused part of a large array: frame pointers lead on, in code that is built with " FRAME_POINTER_FLAGS,
				     true },
	[TRUNCATION_NO_STACK] = { "no_stack",
				  "were sampled while the kernel had no user stack to copy, as in execve and exit" },
	[TRUNCATION_SIGNAL_STACK] = { "signal_stack",
				      "end at a signal handler that has a stack of its own" },
	[TRUNCATION_GO_STACK] = { "go_stack",
				  "pass between Go's stack and C's: if no library's code is in between, build the C with CGO_CFLAGS='-O2 -fno-omit-frame-pointer'",
				  true },
	[TRUNCATION_NO_TABLE] = { "no_table",
				  "end in code that has no unwind table: build it with -fasynchronous-unwind-tables or rustc's -C force-unwind-tables=yes, or give assembly .cfi directives" },
	[TRUNCATION_WRONG_TABLE] = { "wrong_table",
				     "end in code whose unwind table leads to no caller" },
	[TRUNCATION_GENERATED_CODE] = { "generated_code",
					"end in generated code that keeps no frame pointer" },
	[TRUNCATION_MISSING_FILE] = { "missing_file",
				      "end in a binary that could not be read: with --call-graph dwarf, report can unwind them from a copy of it under --symfs" },
	[TRUNCATION_DEPTH_LIMIT] = { "depth_limit",
				     "have more frames than the kernel was to follow: raise any DEPTH in --call-graph fp,DEPTH, or else kernel.perf_event_max_stack" },
	[TRUNCATION_FILLED_PAGE] = { "filled_page",
				     "were sampled in the few moments before sonde had mapped an unused page of their thread's stack" },
	[TRUNCATION_PACKAGE_GO_STACK] = { "package_go_stack",
					  "pass between Go's stack and C's, through code from a system package that keeps no frame pointer" },
	[TRUNCATION_PACKAGE_NO_TABLE] = { "package_no_table",
					  "end in code from a system package that has no unwind table" },
	[TRUNCATION_LOST_CHAIN] = { "lost_chain",
				    "had their user frames deferred to a later record, which is missing" },
};

const char *truncation_name(enum truncation cause)
{
	return causes[cause].name;
}

enum truncation truncation_of_chain(const struct words *chain)
{
	size_t markers = 0;

	while (markers < chain->count &&
	       words_at(chain, chain->count - 1 - markers) == PERF_CONTEXT_USER)
		markers++;
	return markers < TRUNCATION_COUNT ? markers : TRUNCATION_UNKNOWN;
}

uint64_t truncation_total(const struct truncation_counts *counts)
{
	uint64_t total = 0;

	for (size_t cause = TRUNCATION_UNKNOWN; cause < TRUNCATION_COUNT; cause++)
		total += counts->stacks[cause];
	return total;
}

struct truncation_advice truncation_advise(const struct truncation_counts *counts,
					   bool lacks_user_chains)
{
	size_t commonest = TRUNCATION_UNKNOWN;
	struct truncation_advice advice;

	for (size_t cause = TRUNCATION_UNKNOWN; cause < TRUNCATION_COUNT; cause++)
		if (counts->stacks[cause] > counts->stacks[commonest])
			commonest = cause;
	snprintf(advice.text, sizeof(advice.text), "%" PRIu64 " of them %s%s",
		 counts->stacks[commonest], causes[commonest].explanation,
		 lacks_user_chains && causes[commonest].needs_user_chains
			 ? "; then record with --call-graph auto"
			 : "");
	return advice;
}
