/* What `sonde remote` needs of `sonde syscalls`. */
#pragma once

#include "cli/input_flags.h"
#include "cli/record_flags.h"
#include "record/session.h"

struct syscalls_flags {
	struct record_flags record;
	struct input_options input;
	bool lists_each;
	const char *format;
};

MUST_CHECK struct sonde_error *syscalls_flags_parse(int argc, char **argv,
						    struct syscalls_flags *flags);

/* Whether @plan is one of this command's. */
bool syscalls_are_planned(const struct plan *plan);

/* Fetches a detached run that has such a plan, and shows it. @format may be null. */
MUST_CHECK struct sonde_error *syscalls_show_fetched(struct remote_run *run, const char *format,
						     const struct target_turn *turn,
						     struct notes *notes);
