/* The processes of a machine, which may be a device, and choosing among them. */
#pragma once

#include <sys/types.h>

#include "os/machine.h"

struct listed_process {
	pid_t pid, parent;
	const char *name;
	bool is_chosen;
};

/* A zeroed one is empty. */
struct process_list {
	const struct machine *machine;
	/* In order of ID. */
	VEC(struct listed_process) items;
	struct arena arena;
};

/* Leaves out zombies, and whoever asks with all that it has started. None is chosen at first. */
MUST_CHECK struct sonde_error *process_list_read(struct process_list *list,
						 const struct machine *machine);
void process_list_free(struct process_list *list);

/* Null if there is none. */
struct listed_process *process_list_find(const struct process_list *list, pid_t pid);

/* Says that /proc/PID/@name of each is about to be read, which saves a device's round trips. */
MUST_CHECK struct sonde_error *process_list_expect(struct process_list *list, const char *name);

/*
 * Chooses those whose name matches the regular expression, with @only_chosen from among those that
 * are chosen already. Finding none is an error.
 */
MUST_CHECK struct sonde_error *process_list_choose_named(struct process_list *list,
							 const char *expression, bool only_chosen);

/* Chooses the children of the chosen, and theirs, and so on. Returns how many that adds. */
size_t process_list_choose_descendants(struct process_list *list);
