/*
 * How libsonde reports failure. A function that can fail returns a struct sonde_error pointer,
 * which is null on success and otherwise belongs to the caller.
 */
#ifndef SONDE_ERROR_H
#define SONDE_ERROR_H

#define SONDE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_error;

enum sonde_error_code {
	SONDE_ERROR_NO_MEMORY = 1,
	/* A system call failed; sonde_error_errno() says how. */
	SONDE_ERROR_OS,
	/* The request itself is wrong: a misspelt event, flags that exclude each other. */
	SONDE_ERROR_USAGE,
	/* A file or stream is damaged, or is not of the expected kind. */
	SONDE_ERROR_FORMAT,
	SONDE_ERROR_NOT_FOUND,
	SONDE_ERROR_PERMISSION,
	/* This machine, kernel or build cannot do it. */
	SONDE_ERROR_UNSUPPORTED,
	/* The input is past one of sonde's stated limits, or one of the system's. */
	SONDE_ERROR_LIMIT,
	SONDE_ERROR_OTHER,
};

SONDE_API enum sonde_error_code sonde_error_code(const struct sonde_error *error);

/* What failed, why, and often what to do about it. Valid until the error is freed. */
SONDE_API const char *sonde_error_message(const struct sonde_error *error);

/* The errno behind the error, or 0. */
SONDE_API int sonde_error_errno(const struct sonde_error *error);

/* Accepts null. */
SONDE_API void sonde_error_free(struct sonde_error *error);

#ifdef __cplusplus
}
#endif

#endif
