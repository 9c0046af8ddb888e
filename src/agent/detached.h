/* Runs that outlive the connection. Each is a process in a session of its own, and a folder. */
#pragma once

#include "agent/run_folder.h"

struct detached_site {
	/* The agent's own file, and the private folder that it is in. */
	const char *program;
	const char *folder;
};

/* Returns once measuring has begun. Only then does it replace an ended run of that label. */
MUST_CHECK struct sonde_error *detached_start(const struct detached_site *site, const char *label,
					      bool is_paused, struct measurement *measurement);

MUST_CHECK struct sonde_error *detached_steer(const struct detached_site *site,
					      const struct steering *steering);

/* Returns once the run's process has gone. */
MUST_CHECK struct sonde_error *detached_stop(const struct detached_site *site, const char *label);

MUST_CHECK struct sonde_error *detached_remove(const struct detached_site *site, const char *label);

/* These write the answers to ASK_LIST_DETACHED and ASK_OPEN_DETACHED. */
MUST_CHECK struct sonde_error *detached_list(const struct detached_site *site, struct wire *reply);
MUST_CHECK struct sonde_error *detached_open(const struct detached_site *site, const char *label,
					     int *folder_fd, struct wire *reply);

/* As capture_fetch(), for a run that has ended. */
MUST_CHECK struct sonde_error *detached_open_file(int folder_fd, const struct file_request *request,
						  int *fd);

enum {
	/* The run's process closes this descriptor to say that it has begun, or failed to. */
	DETACHED_GATE_FD = 3
};

/* The whole life of the run's process. */
MUST_CHECK struct sonde_error *detached_run(const char *folder, bool is_paused);
