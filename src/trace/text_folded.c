#include "trace/text_folded.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "replay/site.h"
#include "trace/text.h"
#include "trace/text_line.h"
#include "trace/text_scan.h"

#define MAX_TEXT_BYTES ((size_t)2 << 30)

typedef VEC(const struct function *) function_vec;

static struct slice without_last_blanks(struct slice text)
{
	while (text.length && is_blank(text.bytes[text.length - 1]))
		text.length--;
	return text;
}

/* A name can start with the sign too, as a private method's does in JavaScript. */
static bool is_comment(struct slice line)
{
	return line.bytes[0] == '#' && (line.length == 1 || is_blank(line.bytes[1]));
}

bool folded_text_split(struct slice line, struct slice *stack, uint64_t *count)
{
	line = without_last_blanks(line);

	size_t start = line.length;

	while (start && !is_blank(line.bytes[start - 1]))
		start--;
	*stack = without_last_blanks((struct slice){ line.bytes, start });
	/* Lines that end in a carriage return alone would pass for one long stack. */
	return stack->length && !is_comment(line) && !memchr(stack->bytes, '\r', stack->length) &&
	       parse_decimal((struct slice){ line.bytes + start, line.length - start }, count);
}

/* From the leaf outwards. */
static struct sonde_error *list_frames(struct slice stack, struct function_table *table,
				       function_vec *frames)
{
	frames->count = 0;
	for (const char *end = stack.bytes + stack.length, *separator; end; end = separator) {
		separator = memrchr(stack.bytes, ';', end - stack.bytes);

		const char *start = separator ? separator + 1 : stack.bytes;
		struct slice name = { start,
				      is_word((struct slice){ start, end - start }, UNKNOWN_NAME)
					      ? 0
					      : end - start };
		struct function *function;

		TRY(function_named(table, name, slice_of(""), 0, &function));
		TRY(vec_push(frames, function));
	}
	return NULL;
}

struct sonde_error *folded_text_read(int fd, const char *name, const struct branch_sink *sink,
				     struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	CLEANUP(vec_free) function_vec frames = { 0 };
	struct branch sample = { .kind = BRANCH_NAME, .text = UNKNOWN_NAME };
	uint64_t number = 0, strays = 0, first_stray = 0;
	uint64_t stacks = 0, with_two_counts = 0, with_periods = 0;
	struct stat status;

	/* It would take seconds to find that out by reading. */
	if (fstat(fd, &status) == 0 && (uint64_t)status.st_size > MAX_TEXT_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "%s is larger than the limit of %zu GiB", name,
				 MAX_TEXT_BYTES >> 30);
	TRY(fd_read_all(fd, name, MAX_TEXT_BYTES, &content));
	TRY(branch_send(sink, &sample));
	sample = (struct branch){ .kind = BRANCH_SAMPLE, .text = "samples" };

	size_t skipped = text_mark_bytes(buffer_string(&content));
	struct slice rest = { buffer_string(&content) + skipped, content.bytes.count - skipped };

	for (struct slice line, stack; text_take_line(&rest, &line);) {
		number++;
		if (!folded_text_split(line, &stack, &sample.value)) {
			if (without_last_blanks(line).length && !is_comment(line) && !strays++)
				first_stray = number;
		} else if (sample.value) {
			stacks++;
			with_two_counts +=
				folded_text_split(stack, &(struct slice){ 0 }, &(uint64_t){ 0 });
			with_periods += sample.value >= LEAST_FOLDED_PERIOD;
			TRY(list_frames(stack, sink->functions, &frames));
			sample.stack = frames.items;
			sample.stack_depth = frames.count;
			TRY(branch_send(sink, &sample));
		}
	}
	/* A name may end in a number, but not every name. */
	if (stacks && with_two_counts == stacks)
		return error_new(
			SONDE_ERROR_FORMAT,
			"%s has two counts on each line, as for a differential flame graph\ngive 'sonde diff' a file for each",
			name);
	if (with_periods > stacks / 2)
		notes_warn(
			notes,
			"%s: its counts are shown as samples, but look like sums of periods, such as nanoseconds\n'sonde report --format folded --weight samples' writes samples",
			name);
	text_warn_of_strays(notes, name, strays, first_stray);
	return NULL;
}
