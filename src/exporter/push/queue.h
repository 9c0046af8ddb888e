/* The files of a folder that wait to be pushed. The folder is the queue, and this is a view of it.
 */
#pragma once

#include "history/pushed.h"

struct queue_options {
	const char *folder;
	/* As the files' names have it. Null for all. */
	const char *host;
	/* Files of earlier minutes are left alone. */
	uint64_t start_s;
	/* Also those that were refused for their age. */
	bool retries_old;
	/* All of them, and nothing is written to the folder. */
	bool ignores_past;
};

struct queued_file {
	struct layout_file file;
	/* For one that has been put off, on CLOCK_MONOTONIC. */
	uint64_t due_ns;
	unsigned int attempts;
};

/* Zeroed but for its options, it is empty and ready. */
struct queue {
	struct queue_options options;
	/* The oldest first. None is still being written. */
	VEC(struct queued_file) files;
	/* No file before this was waiting at the last look. */
	uint64_t settled_until_s;
	uint64_t looked_ns, next_sweep_ns;
};

/* Lists only the hours in which there can be news, but once an hour all. */
MUST_CHECK struct sonde_error *queue_refresh(struct queue *queue);
void queue_free(struct queue *queue);

/* @fd is -1 if it has been removed. */
MUST_CHECK struct sonde_error *queue_open_file(const struct queue *queue,
					       const struct layout_file *file, int *fd);

bool queue_wants(const struct queue *queue, enum pushed_outcome outcome);

/* The oldest that is due, or else the one that will be first. Null if none waits. */
const struct queued_file *queue_next(const struct queue *queue);

/* These do nothing if the file has left the queue. */
void queue_remove(struct queue *queue, const struct layout_file *file);
void queue_put_off(struct queue *queue, const struct layout_file *file);
