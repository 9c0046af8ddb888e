/*
 * What the library has to tell the user short of failing: warnings, and the progress of long work.
 * The library never prints, so a caller passes one of these in. Any thread may use it, and every
 * function accepts null.
 */
#pragma once

#include <pthread.h>

#include "base/intern.h"

struct notes {
	/* Optional, and called under @lock. For commands that run long and must speak at once. */
	void (*on_warning)(void *context, const char *message);
	/*
	 * Optional, and called under @lock. @total is 0 when unknown; a null @stage ends the work.
	 */
	void (*on_progress)(void *context, const char *stage, uint64_t done, uint64_t total);
	/*
	 * Optional, and called under @lock. What is worth saying and is no warning. It is not kept.
	 */
	void (*on_notice)(void *context, const char *message);
	/* Optional, and called under @lock. What only a user who asks for everything is told. */
	void (*on_detail)(void *context, const char *message);
	void *context;

	pthread_mutex_t lock;
	struct intern_table warnings, details;
};

#define NOTES_INIT                                \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

/*
 * For what changes the answer. Worded like an error, with a short first line that can stand alone.
 * The same text is kept once.
 */
PRINTF_LIKE(2, 3) void notes_warn(struct notes *notes, const char *format, ...);

/* For what does not change the answer. The same text is said once. */
PRINTF_LIKE(2, 3) void notes_detail(struct notes *notes, const char *format, ...);

/* A warning if it @matters, and otherwise a detail. */
PRINTF_LIKE(3, 4) void notes_weigh(struct notes *notes, bool matters, const char *format, ...);

PRINTF_LIKE(2, 3) void notes_inform(struct notes *notes, const char *format, ...);

/* Turns @error, if there is one, into a warning, and frees it. Says whether there was one. */
bool notes_demote(struct notes *notes, struct sonde_error *error);

void notes_progress(struct notes *notes, const char *stage, uint64_t done, uint64_t total);

/* Appends the warnings so far, sorted so that their order does not depend on thread timing. */
MUST_CHECK struct sonde_error *notes_list(struct notes *notes, string_vec *warnings);

void notes_free(struct notes *notes);

struct brief_warning {
	char text[512];
};

/* @warning in one line: its first, and as many of the others as keep that short. */
struct brief_warning notes_brief(const char *warning);
