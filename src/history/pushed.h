/*
 * Which of a host's files need not be pushed any more. That is kept file by file, since a clock
 * that is set back makes new files with old names. The folder pushed-HOST has:
 *
 *	files	"sonde-pushed 1", then lines of "START COUNT OUTCOME" for files a minute apart
 *	lock	held while that is replaced
 *	since	when the host's files were first followed by a pusher, in seconds since 1970
 *	START	the receipts of a file that has been pushed in part: see exporter/push/receipts.h
 */
#pragma once

#include "history/layout.h"

enum pushed_outcome {
	/* Retention spares such a file. */
	PUSHED_NOT_YET,
	/* Each of its profiles was accepted, or refused for good. */
	PUSHED_DONE,
	/* The server would take it if its limit on age were raised. */
	PUSHED_TOO_OLD,
	PUSHED_OUTCOMES
};

struct pushed_run {
	uint64_t start_s, count;
	enum pushed_outcome outcome;
};

/* A zeroed one says that nothing has been pushed. */
struct pushed {
	VEC(struct pushed_run) runs;
};

/* Takes no lock, and never waits for a pusher. Replaces what @pushed held. */
MUST_CHECK struct sonde_error *pushed_read(const char *folder, const struct layout_host *host,
					   struct pushed *pushed);
void pushed_free(struct pushed *pushed);

enum pushed_outcome pushed_outcome_of(const struct pushed *pushed, uint64_t start_s);

/* The rest is for pushers, of which several may be at work. */

MUST_CHECK struct sonde_error *pushed_record(const char *folder, const struct layout_file *file,
					     enum pushed_outcome outcome);

/* Yields when pushing was turned on. If that has not been noted yet, it was at @now_s. */
MUST_CHECK struct sonde_error *pushed_since(const char *folder, const struct layout_host *host,
					    uint64_t now_s, uint64_t *since_s);

/* Opens a file's receipts for reading and writing, and makes them if they are missing. */
MUST_CHECK struct sonde_error *pushed_open_receipts(const char *folder,
						    const struct layout_file *file, int *fd);

/* Forgets the files that are older than any that the folder still has. */
MUST_CHECK struct sonde_error *pushed_tidy(const char *folder, const struct layout_host *host);
