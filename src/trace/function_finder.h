/* Looks for the functions whose calls are to be timed, in each binary that comes up. */
#pragma once

#include "arch/arch.h"
#include "base/index.h"
#include "binary/binary.h"
#include "collect/call_sites.h"
#include "collect/plan.h"
#include "remote/target.h"

/* What is known of a name that may be an indirect function's. */
struct function_choice {
	/* It is one, and no process's choice has been read. */
	bool is_unknown;
	/* The latest that was read. */
	const struct symbol *chosen;
};

/* A zeroed one can be freed. It must not move. */
struct function_finder {
	struct site_finder finder;
	const string_vec *names;
	struct notes *notes;

	/* As @names, but with any namespaces that those leave out. */
	string_vec full_names;
	/* For each name, null or a function of the program that it fits but was not taken for. */
	string_vec passed_over;
	struct store *store;
	struct binary_set *binaries;
	/* In the order in which they came up, so the program is the first. */
	VEC(struct binary *) searched;
	VEC(bool) is_found, is_kernels;
	/* For each function. */
	VEC(struct function_choice) choices;
	/* From a binary and the start of some code in it, to the function that was found there. */
	struct quad_map owners;
	/* Processes are on a device, where their choices cannot be read. */
	bool is_remote;
	/* Holds full names, and what function_finder_plan() adds. */
	struct arena arena;
};

/* @names and @notes must outlive it. */
MUST_CHECK struct sonde_error *function_finder_init(struct function_finder *finder,
						    const string_vec *names,
						    const struct arch *arch, struct notes *notes);
void function_finder_free(struct function_finder *finder);

/*
 * For a device, or to know early: reads the program, the libraries of a process that runs and
 * @other_paths, for as long as some function has not been found, and adds the sites to @plan.
 */
MUST_CHECK struct sonde_error *function_finder_plan(struct function_finder *finder,
						    const struct target *target,
						    const string_vec *other_paths,
						    struct plan *plan);

/* Null if all have been found. It suggests names. */
MUST_CHECK struct sonde_error *function_finder_explain(const struct function_finder *finder);
