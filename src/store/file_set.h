/* Open files under the store's keys: what goes into a pack, or has come out of one. */
#pragma once

#include <pthread.h>

#include "store/store.h"

struct keyed_file {
	struct store_key key;
	int fd;
};

/* A zeroed one is empty and ready. Any thread may add and open files. */
struct file_set {
	pthread_mutex_t lock;
	VEC(struct keyed_file) files;
	/* Why a file could not be added, for whoever owns the set to report. */
	struct sonde_error *failure;
};

/*
 * Keeps a descriptor of its own for @fd. Of two files with one key the larger stays, which is the
 * less stripped. Does nothing if @set is null.
 */
void file_set_add(struct file_set *set, const struct store_key *key, int fd);

/* A new descriptor, at the start of the file. -1 if there is no such file. */
int file_set_open(struct file_set *set, const struct store_key *key);

void file_set_free(struct file_set *set);
