/* The flags that say what to measure, for every command that opens events. */
#pragma once

#include "cli/command.h"
#include "event/scope.h"

/*
 * -p, -t, -a, -C and -G. They fill a struct scope, which the command then passes to scope_check()
 * and releases with scope_free():
 *
 *	{ "What to measure", scope_flags, offsetof(struct options, scope) }
 */
extern const struct flag scope_flags[];

/* -p alone, which fills an int_vec. */
MUST_CHECK flag_parser scope_parse_ids;

/* -C alone, which fills a struct cpu_set. */
MUST_CHECK flag_parser scope_parse_cpus;

/* This machine, with /sys and /proc read below $SONDE_MACHINE_ROOT if that is set. */
struct machine scope_flags_machine(void);
