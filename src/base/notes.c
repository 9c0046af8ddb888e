#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/parallel.h"

enum {
	BRIEF_BYTES = 180
};

static void add_warning(struct notes *notes, const char *message)
{
	LOCK_SCOPE(&notes->lock);
	size_t known = notes->warnings.strings.count;
	const char *copy;

	/* With no memory to keep a warning, the listener can still be told. */
	bool lost = error_discard(intern_string(&notes->warnings, message, &copy));
	if (notes->on_warning && (lost || notes->warnings.strings.count > known))
		notes->on_warning(notes->context, message);
}

static void add_detail(struct notes *notes, const char *message)
{
	LOCK_SCOPE(&notes->lock);
	size_t known = notes->details.strings.count;
	const char *copy;

	if (error_discard(intern_string(&notes->details, message, &copy)) ||
	    notes->details.strings.count > known)
		notes->on_detail(notes->context, message);
}

PRINTF_LIKE(3, 0)
static void add_formatted(struct notes *notes, bool matters, const char *format, va_list arguments)
{
	char *message;

	if (!notes || (!matters && !notes->on_detail))
		return;
	if (vasprintf(&message, format, arguments) < 0) {
		add_warning(notes, "out of memory while wording a warning");
		return;
	}
	(matters ? add_warning : add_detail)(notes, message);
	free(message);
}

void notes_warn(struct notes *notes, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(notes, true, format, arguments);
	va_end(arguments);
}

void notes_detail(struct notes *notes, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(notes, false, format, arguments);
	va_end(arguments);
}

void notes_weigh(struct notes *notes, bool matters, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(notes, matters, format, arguments);
	va_end(arguments);
}

void notes_inform(struct notes *notes, const char *format, ...)
{
	va_list arguments;
	char *message;

	if (!notes || !notes->on_notice)
		return;
	va_start(arguments, format);
	int length = vasprintf(&message, format, arguments);
	va_end(arguments);
	if (length < 0)
		return;

	LOCK_SCOPE(&notes->lock);
	notes->on_notice(notes->context, message);
	free(message);
}

bool notes_demote(struct notes *notes, struct sonde_error *error)
{
	if (error && notes)
		add_warning(notes, sonde_error_message(error));
	return error_discard(error);
}

void notes_progress(struct notes *notes, const char *stage, uint64_t done, uint64_t total)
{
	if (!notes || !notes->on_progress)
		return;
	LOCK_SCOPE(&notes->lock);
	notes->on_progress(notes->context, stage, done, total);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct sonde_error *notes_list(struct notes *notes, string_vec *warnings)
{
	if (!notes)
		return NULL;
	LOCK_SCOPE(&notes->lock);
	const string_vec *all = &notes->warnings.strings;

	TRY(vec_append(warnings, all->items, all->count));
	if (all->count)
		qsort(warnings->items + warnings->count - all->count, all->count,
		      sizeof(*all->items), compare_strings);
	return NULL;
}

void notes_free(struct notes *notes)
{
	if (!notes)
		return;
	intern_table_free(&notes->warnings);
	intern_table_free(&notes->details);
}

struct brief_warning notes_brief(const char *warning)
{
	struct brief_warning brief;
	const char *end = strchrnul(warning, '\n');
	size_t length = end - warning;

	if (length >= sizeof(brief.text)) {
		snprintf(brief.text, sizeof(brief.text), "%.*s...", BRIEF_BYTES, warning);
		return brief;
	}
	memcpy(brief.text, warning, length);
	brief.text[length] = '\0';
	while (*end) {
		const char *line = end + 1;

		end = strchrnul(line, '\n');
		if (end == line)
			continue;

		const char *joint = length && brief.text[length - 1] == ':' ? " " : "; ";

		if (length + strlen(joint) + (end - line) > BRIEF_BYTES) {
			snprintf(brief.text + length, sizeof(brief.text) - length,
				 "; -v says more");
			break;
		}
		length += sprintf(brief.text + length, "%s%.*s", joint, (int)(end - line), line);
	}
	return brief;
}
