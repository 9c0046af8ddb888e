#include "base/notes.h"

#include <stdarg.h>

#include "base/parallel.h"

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

void notes_warn(struct notes *notes, const char *format, ...)
{
	va_list arguments;
	char *message;

	if (!notes)
		return;
	va_start(arguments, format);
	int length = vasprintf(&message, format, arguments);
	va_end(arguments);
	add_warning(notes, length < 0 ? "out of memory while wording a warning" : message);
	if (length >= 0)
		free(message);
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
	if (notes)
		intern_table_free(&notes->warnings);
}
