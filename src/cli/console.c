#include "cli/console.h"

#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/outfile.h"
#include "base/text.h"
#include "cli/command.h"

/* Work that ends sooner than this shows no progress at all. */
#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

/* There is one standard error, so there is one progress line. The stream's lock guards it. */
static struct {
	uint64_t next_draw_ns;
	bool drawn;
} progress;

static const char *subject;
static enum verbosity verbosity;

void console_set_verbosity(enum verbosity level)
{
	verbosity = level;
}

enum verbosity console_verbosity(void)
{
	return verbosity;
}

void console_set_subject(const char *name)
{
	subject = name;
}

static void erase_progress(void)
{
	if (TAKE(progress.drawn))
		fputs("\r\033[K", stderr);
}

static void draw_progress(void *context UNUSED, const char *stage, uint64_t done, uint64_t total)
{
	uint64_t now_ns = clock_monotonic_ns();

	flockfile(stderr);
	if (!stage) {
		erase_progress();
	} else if (now_ns >= progress.next_draw_ns) {
		erase_progress();
		text_write(stderr, stage);
		if (total)
			fprintf(stderr, ": %.0f%%", 100.0 * (double)done / (double)total);
		else if (done)
			fprintf(stderr, ": %.0f MB", (double)done / 1e6);
		progress.drawn = true;
		progress.next_draw_ns = now_ns + PROGRESS_INTERVAL_NS;
	}
	funlockfile(stderr);
}

static const char *indent_lines(char character)
{
	return character == '\n' ? "\n  " : NULL;
}

static void write_message(FILE *stream, const char *label, const char *message)
{
	fputs("sonde: ", stream);
	if (subject) {
		text_write(stream, subject);
		fputs(": ", stream);
	}
	fputs(label, stream);
	text_write_replacing(stream, message, indent_lines);
	putc('\n', stream);
}

/* In one write, memory permitting, since other processes share the stream. */
static void say(const char *label, const char *message)
{
	CLEANUP(freep) char *text = NULL;
	size_t length;
	FILE *line = open_memstream(&text, &length);

	flockfile(stderr);
	erase_progress();
	write_message(line ?: stderr, label, message);
	if (line && fclose(line) == 0)
		fputs(text, stderr);
	funlockfile(stderr);
}

void console_notice(const char *format, ...)
{
	va_list arguments;
	char *message;

	if (verbosity == VERBOSITY_QUIET)
		return;
	va_start(arguments, format);
	int length = vasprintf(&message, format, arguments);
	va_end(arguments);
	if (length < 0) {
		console_error(error_no_memory());
		return;
	}
	say("", message);
	free(message);
}

void console_warning(const char *message)
{
	if (verbosity != VERBOSITY_QUIET)
		say("warning: ",
		    verbosity == VERBOSITY_VERBOSE ? message : notes_brief(message).text);
}

void console_error(const struct sonde_error *error)
{
	say("error: ", sonde_error_message(error));
}

static void print_warning(void *context UNUSED, const char *message)
{
	console_warning(message);
}

static void print_notice(void *context UNUSED, const char *message)
{
	say("", message);
}

struct notes console_notes(enum console_warnings warnings)
{
	struct notes notes = NOTES_INIT;

	if (verbosity != VERBOSITY_QUIET)
		notes.on_notice = print_notice;
	if (verbosity == VERBOSITY_VERBOSE)
		notes.on_detail = print_notice;
	if (warnings == WARNINGS_AT_ONCE)
		notes.on_warning = print_warning;
	if (isatty(STDERR_FILENO) && !subject && verbosity != VERBOSITY_QUIET)
		notes.on_progress = draw_progress;
	progress.next_draw_ns = clock_monotonic_ns() + PROGRESS_DELAY_NS;
	return notes;
}

void console_print_warnings(struct notes *notes)
{
	CLEANUP(vec_free) string_vec warnings = { 0 };
	CLEANUP(sonde_error_freep) struct sonde_error *error = notes_list(notes, &warnings);

	if (error)
		console_error(error);
	vec_for_each (warning, &warnings)
		console_warning(*warning);
}

int console_finish(struct sonde_error *error, int status)
{
	/* The pipe to a device can close too, and that is a failure. */
	if (error && error_is_closed_pipe(error) &&
	    (stream_is_abandoned(stdout) || stream_is_abandoned(stderr)))
		sonde_error_free(TAKE(error));
	if (!error)
		error = stream_flush(stdout, "standard output");
	if (!error)
		return status;
	console_error(error);
	status = sonde_error_code(error) == SONDE_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	sonde_error_free(error);
	return status;
}

unsigned int console_columns(FILE *stream)
{
	struct winsize size;

	return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
