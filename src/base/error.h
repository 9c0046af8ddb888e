/*
 * Making errors and passing them up. A message is lower case with no full stop, and names what
 * failed and why. A remedy follows on a line of its own.
 */
#pragma once

#include <sonde/error.h>

#include "base/cleanup.h"

/* Returns from the calling function if the expression yields an error. */
#define TRY(expression)                                    \
	do {                                               \
		struct sonde_error *tried_ = (expression); \
		if (unlikely(tried_))                      \
			return tried_;                     \
	} while (0)

/* Like TRY(), and puts formatted context before the error's message. */
#define TRY_WRAP(expression, ...)                               \
	do {                                                    \
		struct sonde_error *tried_ = (expression);      \
		if (unlikely(tried_))                           \
			return error_wrap(tried_, __VA_ARGS__); \
	} while (0)

#define MAKES_ERROR MUST_CHECK __attribute__((cold, returns_nonnull))

MAKES_ERROR struct sonde_error *error_no_memory(void);

MAKES_ERROR PRINTF_LIKE(2, 3) struct sonde_error *error_new(enum sonde_error_code code,
							    const char *format, ...);

/* "MESSAGE: No such file or directory". ENOENT, EACCES and EPERM get their own codes. */
MAKES_ERROR PRINTF_LIKE(2, 3) struct sonde_error *error_os(int errnum, const char *format, ...);

/* The same with no message of its own, for a caller that gives the context. */
MAKES_ERROR struct sonde_error *error_from_errno(int errnum);

/* Consumes @cause and returns "CONTEXT: CAUSE" with the same code. */
MAKES_ERROR PRINTF_LIKE(2, 3) struct sonde_error *error_wrap(struct sonde_error *cause,
							     const char *format, ...);

/* Consumes @cause and returns it with a line of advice below. */
MAKES_ERROR PRINTF_LIKE(2, 3) struct sonde_error *error_advise(struct sonde_error *cause,
							       const char *format, ...);

/* For failures that the caller has a way around: frees @error and says whether there was one. */
static inline bool error_discard(struct sonde_error *error)
{
	bool failed = error;

	sonde_error_free(error);
	return failed;
}

/* The reader has gone. Unlike a full disk, that asks the whole pipeline to end. */
bool error_is_closed_pipe(const struct sonde_error *error);

/* For work that must go on after a failure: returns the first error and frees the other. */
MUST_CHECK struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second);

DEFINE_CLEANUP(struct sonde_error, sonde_error_free)
