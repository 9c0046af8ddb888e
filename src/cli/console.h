/* What a command says on standard error: notices, warnings, errors and progress. */
#pragma once

#include "base/notes.h"

enum verbosity {
	/* Only errors. */
	VERBOSITY_QUIET = -1,
	/* Also notices, and a line for each warning. */
	VERBOSITY_NORMAL,
	/* Also the rest of each warning, and details. */
	VERBOSITY_VERBOSE,
};

void console_set_verbosity(enum verbosity level);
enum verbosity console_verbosity(void);

/* One message, as "sonde: MESSAGE". Names inside it are kept from acting on the terminal. */
PRINTF_LIKE(1, 2) void console_notice(const char *format, ...);
void console_warning(const char *message);
void console_error(const struct sonde_error *error);

/* For one of several processes side by side: its messages carry @name, and it shows no progress. */
void console_set_subject(const char *name);

enum console_warnings {
	/* Printed as they arise. */
	WARNINGS_AT_ONCE,
	/* Only kept, for an output that shows them itself or for console_print_warnings(). */
	WARNINGS_KEPT,
};

/* Notes that show progress on a terminal. Release them with notes_free(). */
struct notes console_notes(enum console_warnings warnings);

void console_print_warnings(struct notes *notes);

/*
 * Consumes @error and prints it, or else any failure of standard output. Returns the exit status. A
 * reader that has had enough, as `head` soon has, is no failure.
 */
int console_finish(struct sonde_error *error, int status);

/* The terminal's width, or 0 if @stream is not a terminal. */
unsigned int console_columns(FILE *stream);
