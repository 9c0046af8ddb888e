/*
 * Counting a cgroup, a process tree or a CPU through a leader. A watch holds no descriptor, and
 * reading one makes no system call:
 *
 *	for each job:	share_watch_cgroup(client, inode, &job->watch);
 *	share_client_flush(client);
 *	...
 *	share_client_flush(client);
 *	for each job:	share_watch_read(job->watch, readings);
 *
 * A watch belongs to its client: free it first, and from the thread that uses the client.
 */
#pragma once

#include <sonde/reading.h>

#include "share/client.h"

struct share_watch;

/*
 * Counts a cgroup with all below it. @id is the inode number of its folder, in the hierarchy of
 * cgroup_find_root(). The totals can still be read after the cgroup has been removed.
 */
MUST_CHECK struct sonde_error *share_watch_cgroup(struct share_client *client, uint64_t id,
						  struct share_watch **watch);

MUST_CHECK struct sonde_error *share_watch_cpu(struct share_client *client, int cpu,
					       struct share_watch **watch);

struct share_tree_options {
	/* Also count the threads and processes that it starts. */
	bool inherit;
	bool waits_for_exec;
};

/* Counts thread @tid, which is an ID in the initial PID namespace. */
MUST_CHECK struct sonde_error *share_watch_tree(struct share_client *client, pid_t tid,
						struct share_tree_options options,
						struct share_watch **watch);

/* Adds another thread to a tree. It does nothing to one that is in it already. */
MUST_CHECK struct sonde_error *share_watch_extend(struct share_watch *watch, pid_t tid);

void share_watch_free(struct share_watch *watch);
DEFINE_CLEANUP(struct share_watch, share_watch_free)

/* Fills a reading for each event on the board, from the start of the watch. None ever falls. */
void share_watch_read(const struct share_watch *watch, struct sonde_reading *readings);

/* How many of a tree's tasks were left out, because the leader had no room for them. */
uint64_t share_watch_lost_tasks(const struct share_watch *watch);
