#include "trace/text_input.h"

#include <errno.h>

#include "base/file.h"
#include "base/temporary.h"
#include "trace/text.h"
#include "trace/text_folded.h"
#include "trace/text_line.h"
#include "trace/text_recording.h"

enum {
	/* What a kind of text is recognised by. It allows for a long header. */
	START_BYTES = 256 << 10
};

enum text_kind {
	TEXT_NONE,
	TEXT_OTHER,
	TEXT_SCRIPT,
	TEXT_FOLDED,
};

static bool has_samples(enum text_kind kind)
{
	return kind == TEXT_SCRIPT || kind == TEXT_FOLDED;
}

/* A line of `perf script` can end in a number too, but a folded stack never has a time. */
static enum text_kind recognise(struct slice start)
{
	struct text_line parsed = { 0 };
	size_t stacks = 0, others = 0;

	/* UTF-16, as Windows PowerShell writes what is redirected. */
	if (start.length >= 2 && memcmp(start.bytes, "\xff\xfe", 2) == 0)
		return TEXT_OTHER;
	if (!start.length || memchr(start.bytes, 0, start.length))
		return TEXT_NONE;
	for (struct slice line, stack; text_take_line(&start, &line);) {
		enum line_kind kind = text_line_parse(line.bytes, line.length, &parsed);
		uint64_t count;

		if (kind == LINE_HEAD)
			return TEXT_SCRIPT;
		if (folded_text_split(line, &stack, &count))
			stacks++;
		else
			others += kind != LINE_BLANK && kind != LINE_IGNORED;
	}
	return stacks && stacks >= others ? TEXT_FOLDED : TEXT_OTHER;
}

/* Replaces *@fd, which may be a pipe, by one that yields the same from the start. */
static struct sonde_error *look_ahead(int *fd, const char *name, enum text_kind *kind)
{
	CLEANUP(freep) char *block = malloc(START_BYTES);
	CLEANUP(closep) int copy = -1;
	off_t start = lseek(*fd, 0, SEEK_CUR);
	size_t got;

	if (!block)
		return error_no_memory();
	TRY(fd_read_fully(*fd, block, START_BYTES, &got, name));
	*kind = recognise((struct slice){ block, got });
	if (start < 0) {
		TRY(temporary_open(&copy));
		TRY(fd_write_fully(copy, block, got, TEMPORARY_NAME));
		while (has_samples(*kind) && got == START_BYTES) {
			TRY(fd_read_fully(*fd, block, START_BYTES, &got, name));
			TRY(fd_write_fully(copy, block, got, TEMPORARY_NAME));
		}
		closep(fd);
		*fd = take_fd(&copy);
	}
	return lseek(*fd, MAX(start, 0), SEEK_SET) < 0 ? error_os(errno, "cannot read %s", name)
						       : NULL;
}

/* Replaces *@fd by the recording. */
static struct sonde_error *convert(int *fd, const char *name, enum text_kind kind,
				   struct notes *notes)
{
	CLEANUP(text_recording_freep) struct text_recording *recording = NULL;
	bool is_folded = kind == TEXT_FOLDED;

	TRY(text_recording_new(is_folded, &recording));
	TRY((is_folded ? folded_text_read
		       : branch_text_read)(*fd, name, text_recording_sink(recording), notes));
	closep(fd);
	return text_recording_finish(recording, name, fd);
}

struct sonde_error *text_input_open(const struct recording_options *options,
				    struct recording **recording)
{
	struct recording_options opened = *options;
	CLEANUP(closep) int fd = -1;
	enum text_kind kind = TEXT_NONE;

	TRY(file_open_input(options->path, &fd, &opened.path));
	if (!isatty(fd) && !recording_recognise(fd))
		TRY(look_ahead(&fd, opened.path, &kind));
	if (has_samples(kind))
		TRY(convert(&fd, opened.path, kind, options->notes));
	opened.fd = fd;

	struct sonde_error *error = recording_open(&opened, recording);

	if (error && kind == TEXT_OTHER)
		return error_advise(
			error,
			"text must be in UTF-8, and be folded stacks with whole counts, or from 'perf script' with the fields tid and time");
	return error;
}
