#include "base/error.h"

#include <errno.h>
#include <stdarg.h>

struct sonde_error {
	enum sonde_error_code code;
	int errnum;
	char *message;
	/* Told by this and not by its address, since each public library has one. */
	bool is_static;
};

/* Reporting that memory ran out must not need any. */
static struct sonde_error no_memory = { SONDE_ERROR_NO_MEMORY, ENOMEM, "out of memory", true };

struct sonde_error *error_no_memory(void)
{
	return &no_memory;
}

/* The message is @before, then the formatted text, then @separator and @after. */
PRINTF_LIKE(6, 0)
static struct sonde_error *compose(enum sonde_error_code code, int errnum, const char *before,
				   const char *separator, const char *after, const char *format,
				   va_list arguments)
{
	CLEANUP(freep) struct sonde_error *error = malloc(sizeof(*error));
	char *text;

	if (!error || vasprintf(&text, format, arguments) < 0)
		return &no_memory;
	int length = before ? asprintf(&error->message, "%s%s%s", before, separator, text)
			    : asprintf(&error->message, "%s%s%s", text, separator, after);
	free(text);
	if (length < 0)
		return &no_memory;
	error->code = code;
	error->errnum = errnum;
	error->is_static = false;
	return TAKE(error);
}

struct sonde_error *error_new(enum sonde_error_code code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct sonde_error *error = compose(code, 0, NULL, "", "", format, arguments);
	va_end(arguments);
	return error;
}

static enum sonde_error_code code_of_errno(int errnum)
{
	switch (errnum) {
	case ENOENT:
		return SONDE_ERROR_NOT_FOUND;
	case EACCES:
	case EPERM:
		return SONDE_ERROR_PERMISSION;
	default:
		return SONDE_ERROR_OS;
	}
}

struct sonde_error *error_os(int errnum, const char *format, ...)
{
	char buffer[128];
	const char *cause = strerror_r(errnum, buffer, sizeof(buffer));
	va_list arguments;

	va_start(arguments, format);
	struct sonde_error *error =
		compose(code_of_errno(errnum), errnum, NULL, ": ", cause, format, arguments);
	va_end(arguments);
	return error;
}

struct sonde_error *error_from_errno(int errnum)
{
	char buffer[128];
	struct sonde_error *error =
		error_new(code_of_errno(errnum), "%s", strerror_r(errnum, buffer, sizeof(buffer)));

	if (error != &no_memory)
		error->errnum = errnum;
	return error;
}

struct sonde_error *error_wrap(struct sonde_error *cause, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct sonde_error *error =
		compose(cause->code, cause->errnum, NULL, ": ", cause->message, format, arguments);
	va_end(arguments);
	sonde_error_free(cause);
	return error;
}

struct sonde_error *error_advise(struct sonde_error *cause, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct sonde_error *error =
		compose(cause->code, cause->errnum, cause->message, "\n", NULL, format, arguments);
	va_end(arguments);
	sonde_error_free(cause);
	return error;
}

struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second)
{
	if (!first)
		return second;
	sonde_error_free(second);
	return first;
}

bool error_is_closed_pipe(const struct sonde_error *error)
{
	return error->errnum == EPIPE;
}

enum sonde_error_code sonde_error_code(const struct sonde_error *error)
{
	return error->code;
}

const char *sonde_error_message(const struct sonde_error *error)
{
	return error->message;
}

int sonde_error_errno(const struct sonde_error *error)
{
	return error->errnum;
}

void sonde_error_free(struct sonde_error *error)
{
	if (!error || error->is_static)
		return;
	free(error->message);
	free(error);
}
