/* The places in a program that can be probed: its functions, and its USDT markers. */
#pragma once

#include "os/machine.h"

/* Fills in all of @search but its inode, from @fd, which is the file or a copy of it. */
MUST_CHECK struct sonde_error *probe_sites_find(int fd, struct probe_search *search);

/* A machine's search_program, for the one that this runs on. */
MUST_CHECK struct sonde_error *probe_sites_find_here(const struct machine *machine,
						     struct probe_search *search);
