/* Finding a container's processes by their cgroups and by its manager's files. No daemon is asked.
 */
#pragma once

#include "os/search/process_list.h"

/*
 * Chooses the processes of the containers called @wanted, or else of the one whose ID starts with
 * that, or else of the cgroups with that name. Finding none is an error.
 */
MUST_CHECK struct sonde_error *containers_choose(struct process_list *list, const char *wanted);
