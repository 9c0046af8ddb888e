/* What differs between language runtimes, as data. Each has a file of its own. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* A command, with a script's "#!" line put in its place. */
struct invocation {
	string_vec words;
	size_t program_index;
	/* NAME=VALUE, to be added to the environment. */
	string_vec variables;
	/* For what is added to either. */
	struct arena *arena;
};

struct runtime {
	/* @name is the last part of a program's path. */
	bool (*is_called)(const char *name);
	/* A command or an environment that holds one of these has chosen for itself. */
	const char *own_choices[3];
	/* Null if nothing can be added without harm. */
	struct sonde_error *(*prepare)(struct invocation *invocation);
	/* Optional: if that would do harm here and now, the warning to give instead. */
	const char *(*find_obstacle)(const struct invocation *invocation);
	const char *notice;
	/* It takes a struct node_litter to clear up after it. */
	bool leaves_litter;

	/* For a process that runs without that. */
	const char *lack, *remedy;
	bool needs_file;

	/* Optional: how the names in its perf map start that stand for interpreted functions. */
	const char *interpreted_prefix;
	/* Optional: how the name starts of a function that it calls from code with no frame record.
	 */
	const char *trampoline_callee;
};

#define RUNTIME_OPT_OUT " (--no-runtime-support turns that off)"

extern const struct runtime runtime_node, runtime_java, runtime_python;

/* Null if @program is none of them. */
const struct runtime *runtime_of_program(const char *program);

/* Whether the JIT code called @name stands for an interpreted function. */
bool runtime_interprets(const char *name);

/* Whether some runtime calls the native function @name through such trampolines. */
bool runtime_calls_by_trampoline(const char *name);
