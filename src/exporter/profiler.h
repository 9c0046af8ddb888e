/*
 * /debug/pprof/profile. Each profile is made by a process of its own, so that scrapes go on, the
 * memory for symbols is given back, and no binary of a job's is ever parsed by the exporter itself.
 */
#pragma once

#include "exporter/discovery.h"
#include "exporter/http.h"
#include "history/layout.h"

enum {
	PROFILER_RUN_LIMIT = 4
};

struct profiler_run {
	/* Null while the slot is free. */
	struct http_request *request;
	pid_t pid;
	/* Carries the profile, or else an error's message. */
	int pipe_fd;
	struct buffer output;
	uint64_t deadline_ns;
	const char *content_type;
};

/* The caller fills in all but @runs. */
struct profiler {
	const struct machine *machine;
	const struct hierarchies *hierarchies;
	const struct discovery *discovery;
	struct troubles *troubles;
	/* Is made to wake when profiler_keep_up() has work. */
	int epoll_fd;
	/* The folder of continuous profiles, or null, and the name that this node has there. */
	const char *folder;
	struct layout_host host;
	struct profiler_run runs[PROFILER_RUN_LIMIT];
};

void profiler_handle(struct profiler *profiler, struct http_request *request);

/* Answers the requests whose profiles are ready or overdue. Never blocks. */
void profiler_keep_up(struct profiler *profiler);

/* Ends the runs, and answers their requests. */
void profiler_stop(struct profiler *profiler);
