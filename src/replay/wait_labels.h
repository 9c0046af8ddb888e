/* The labels that say what a wait was for, which tracepoints of calls and locks have too. */
#pragma once

#include "perfdata/trace_format.h"
#include "replay/recording.h"
#include "replay/site.h"

#define LABEL_SYSCALL "syscall"
#define LABEL_LOCK "lock"
#define LABEL_FILE "file"
/* Ends the name of a lock that is the kernel's. */
#define KERNEL_LOCK_SUFFIX " [kernel]"
/* These two are for views alone. */
#define LABEL_WAKER "woken by"
#define LABEL_BORROWED "borrowed cause"

enum wait_aspect {
	/* UNKNOWN_NAME for a wait whose cause was not seen. */
	WAIT_SYSCALL,
	WAIT_LOCK,
	WAIT_FILE,
	/* The waker's functions from the leaf outwards, and then its name, a line for each. */
	WAIT_WAKER,
	/* Only a wait whose cause is borrowed has it. */
	WAIT_BORROWED,
};

/* A zeroed one can be freed. It belongs to one thread. */
struct wait_labeller {
	const struct recording *recording;
	const struct arch *arch;
	bool has_causes;
	/* By event. */
	VEC(struct traced_subject) subjects;
	struct stack_walker *walker;
	/* The texts, by what they are made from. */
	struct intern_table sources, texts;
	string_vec text_of_source;
	struct buffer source, text;
};

MUST_CHECK struct sonde_error *wait_labeller_init(struct wait_labeller *labeller,
						  const struct recording *recording);
void wait_labeller_free(struct wait_labeller *labeller);

/* Refuses an aspect that no sample of the recording can have. */
MUST_CHECK struct sonde_error *wait_labeller_check(const struct wait_labeller *labeller,
						   enum wait_aspect aspect);

/* Yields null if the sample has no such label. Equal texts have equal addresses. */
MUST_CHECK struct sonde_error *wait_labeller_label(struct wait_labeller *labeller,
						   enum wait_aspect aspect,
						   const struct sample *sample,
						   const struct task *task, const struct site *leaf,
						   const char **text);
