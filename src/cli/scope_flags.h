/* The flags that say what to measure, for every command that opens events. */
#pragma once

#include "base/notes.h"
#include "cli/command.h"
#include "event/scope.h"

/*
 * -p, -t, -a, -C, -G and those below. They fill a struct scope, which the command then passes to
 *scope_check() and releases with scope_free():
 *
 *	{ "What to measure", scope_flags, offsetof(struct options, scope) }
 */
extern const struct flag scope_flags[];

/* The rows that choose processes, for a struct scope that is at @offset in the options. */
#define SCOPE_PROCESS_FLAGS(offset)                                                       \
	{ 'p',                                                                            \
	  "pid",                                                                          \
	  "PIDS",                                                                         \
	  FLAG_CUSTOM,                                                                    \
	  (offset) + offsetof(struct scope, pids),                                        \
	  "running processes, with all their threads",                                    \
	  .parse = scope_parse_ids },                                                     \
		{ 0,                                                                      \
		  "name",                                                                 \
		  "PATTERN",                                                              \
		  FLAG_STRING,                                                            \
		  (offset) + offsetof(struct scope, name_pattern),                        \
		  "running processes whose name matches this regular expression" },       \
		{ 0,                                                                      \
		  "container",                                                            \
		  "NAME",                                                                 \
		  FLAG_STRING,                                                            \
		  (offset) + offsetof(struct scope, container),                           \
		  "the processes of a container, by its name or the start of its ID" },   \
	{                                                                                 \
		0, "with-children", NULL, FLAG_ON,                                        \
			(offset) + offsetof(struct scope, with_children),                 \
			"also the children that those processes have already, and theirs" \
	}

/*
 * Acts on those rows, once the machine is known: adds the processes that they stand for to the
 * scope's own, and warns if children are left out.
 */
MUST_CHECK struct sonde_error *
scope_find_processes(struct scope *scope, const struct machine *machine, struct notes *notes);

/* -p alone, which fills an int_vec. */
MUST_CHECK flag_parser scope_parse_ids;

/* -C alone, which fills a struct cpu_set. */
MUST_CHECK flag_parser scope_parse_cpus;

/* This machine, with /sys and /proc read below $SONDE_MACHINE_ROOT if that is set. */
struct machine scope_flags_machine(void);

/* For a command line with no command to run. As in perf, to name nothing is to mean -a. */
void scope_default_to_machine(struct scope *scope);
