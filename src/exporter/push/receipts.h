/*
 * How many of each job's parts of one file are settled, so that none is sent again after a restart.
 * On disk, that is two bytes for each job of the file, little-endian, in the order of their facts.
 * Whoever pushes the file holds a lock on them.
 */
#pragma once

#include "history/layout.h"

/* With an @fd of -1, they are kept in memory only. */
struct receipts {
	int fd;
	VEC(uint16_t) counts;
};

/* @is_busy: another pusher has the file. */
MUST_CHECK struct sonde_error *receipts_claim(struct receipts *receipts, const char *folder,
					      const struct layout_file *file, bool *is_busy);

/* Also takes their room on the disk, so that one that fills up cannot cause a profile's repeat. */
MUST_CHECK struct sonde_error *receipts_load(struct receipts *receipts, size_t job_count);

size_t receipts_count(const struct receipts *receipts, size_t job);

/* It counts even if it cannot be written. */
MUST_CHECK struct sonde_error *receipts_add(struct receipts *receipts, size_t job);

void receipts_close(struct receipts *receipts);
