#include "binary/elf/symbol_list.h"

#include <sys/stat.h>

#include "base/file.h"

enum {
	READ_STEP_BYTES = 1 << 20,
	MAX_LIST_BYTES = 1 << 30,
};

/* A file that has no line feed at all ends its lines with carriage returns. */
static void convert_line_ends(char *text, size_t size_bytes)
{
	if (memchr(text, '\n', size_bytes))
		return;
	for (size_t i = 0; i < size_bytes; i++)
		if (text[i] == '\r')
			text[i] = '\n';
}

struct sonde_error *symbol_list_read(int fd, const char *name, struct buffer *text)
{
	struct stat status;
	/* The kernel's own list gives no size, and a map may still grow. */
	bool is_too_large = fstat(fd, &status) == 0 && status.st_size > MAX_LIST_BYTES;
	size_t got_bytes;

	do {
		if (is_too_large || text->bytes.count > MAX_LIST_BYTES)
			return error_new(SONDE_ERROR_LIMIT, "%s is larger than 1 GiB", name);
		TRY(vec_reserve(&text->bytes, READ_STEP_BYTES));
		TRY(fd_read_fully(fd, text->bytes.items + text->bytes.count, READ_STEP_BYTES,
				  &got_bytes, name));
		text->bytes.count += got_bytes;
	} while (got_bytes == READ_STEP_BYTES);
	text->bytes.items[text->bytes.count] = '\0';
	convert_line_ends(text->bytes.items, text->bytes.count);
	return NULL;
}

char *symbol_list_take_line(char **next, char *end)
{
	char *line = *next;

	if (line >= end)
		return NULL;

	char *stop = memchr(line, '\n', end - line) ?: end;

	*next = stop + 1;
	while (stop > line && (stop[-1] == '\r' || stop[-1] == ' ' || stop[-1] == '\t'))
		stop--;
	*stop = '\0';
	return line;
}
