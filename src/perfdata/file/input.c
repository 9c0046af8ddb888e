#include "perfdata/file/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/temporary.h"
#include "perfdata/file/header.h"
#include "perfdata/framing.h"

void perfdata_input_warn_partial(const struct perfdata_input *input, struct notes *notes,
				 const char *format, ...)
{
	char cause[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	notes_warn(notes, "%s is partial: %s", input->name, cause);
}

static struct sonde_error *add_file(struct perfdata_input *input, int fd,
				    struct perfdata_file **added)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_os(errno, "cannot examine it");
	TRY(vec_push(&input->files, (struct perfdata_file){ 0 }));

	struct perfdata_file *file = vec_last(&input->files);

	TRY(mapped_file_open(&file->mapping, fd, status.st_size, "it"));
	file->records = cursor_over(file->mapping.bytes, file->mapping.size_bytes);
	input->total_bytes += status.st_size;
	*added = file;
	return NULL;
}

static struct sonde_error *add_numbered_files(struct perfdata_input *input, int folder_fd,
					      bool swap)
{
	for (unsigned int number = 0;; number++) {
		char name[32];
		struct perfdata_file *file;

		snprintf(name, sizeof(name), "data.%u", number);
		CLEANUP(closep) int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return errno == ENOENT ? NULL : error_os(errno, "cannot open %s", name);
		TRY(add_file(input, fd, &file));
		file->records.swap = swap;
	}
}

/* @folder_fd is -1 unless the user named a folder. */
static struct sonde_error *open_file(struct perfdata_input *input, int fd, int folder_fd,
				     struct meta *meta, struct notes *notes)
{
	struct header_kind kind;
	struct header_layout layout;
	struct perfdata_file *file;

	TRY(add_file(input, fd, &file));
	TRY(header_identify(file->records, &kind));
	file->records.swap = kind.swap;
	if (kind.pipe_mode) {
		cursor_bytes(&file->records, PERFDATA_PIPE_HEADER_BYTES);
		return NULL;
	}

	TRY(header_read(file->records, meta, notes, &layout));
	file->records = layout.data;
	input->is_partial = layout.unfinished || layout.cut_short;
	if (layout.unfinished)
		perfdata_input_warn_partial(
			input, notes,
			"its recorder did not finish it (the data size at offset %zu is 0)",
			offsetof(struct perfdata_header, data.size));
	if (layout.cut_short)
		perfdata_input_warn_partial(input, notes,
					    "it ends at offset %zu, before the size that it states",
					    file->mapping.size_bytes);
	if (layout.has_more_files && folder_fd < 0)
		return error_new(
			SONDE_ERROR_FORMAT,
			"it is one file of a recording that is a folder\nname the folder instead");
	return folder_fd < 0 ? NULL : add_numbered_files(input, folder_fd, kind.swap);
}

static struct sonde_error *open_folder(struct perfdata_input *input, struct meta *meta,
				       struct notes *notes)
{
	CLEANUP(closep) int fd = openat(input->fd, "data", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(
			errno,
			"not a recording: it is a folder, and its file 'data' does not open");
	return open_file(input, fd, input->fd, meta, notes);
}

/* Replaces the stream by a temporary file, which holds @start and all that follows it. */
static struct sonde_error *spool_stream(struct perfdata_input *input, const void *start,
					size_t start_bytes)
{
	CLEANUP(stream_window_free) struct stream_window window = { 0 };
	CLEANUP(closep) int copy = -1;
	void *room;
	size_t room_bytes, got;

	TRY(temporary_open(&copy));
	TRY(fd_write_fully(copy, start, start_bytes, TEMPORARY_NAME));
	TRY(stream_window_make_room(&window, &room, &room_bytes));
	do {
		TRY(fd_read_fully(input->fd, room, room_bytes, &got, "it"));
		TRY(fd_write_fully(copy, room, got, TEMPORARY_NAME));
	} while (got == room_bytes);
	close(input->fd);
	input->fd = take_fd(&copy);
	return NULL;
}

static struct sonde_error *open_stream(struct perfdata_input *input, struct meta *meta,
				       struct notes *notes)
{
	uint8_t start[PERFDATA_PIPE_HEADER_BYTES];
	struct header_kind kind;
	size_t got;

	if (isatty(input->fd))
		return error_new(SONDE_ERROR_FORMAT, "not a recording: it is a terminal");
	TRY(fd_read_fully(input->fd, start, sizeof(start), &got, "it"));
	TRY(header_identify(cursor_over(start, got), &kind));
	if (kind.pipe_mode) {
		input->stream_swaps = kind.swap;
		return NULL;
	}
	/* File mode keeps what describes the records after them, so all must be held first. */
	TRY(spool_stream(input, start, got));
	return open_file(input, input->fd, -1, meta, notes);
}

struct sonde_error *perfdata_input_open(struct perfdata_input *input, struct meta *meta,
					struct notes *notes)
{
	struct stat status;

	if (fstat(input->fd, &status) < 0)
		return error_os(errno, "cannot examine it");
	input->modified_ns =
		(uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	if (S_ISDIR(status.st_mode))
		return open_folder(input, meta, notes);
	return S_ISREG(status.st_mode) ? open_file(input, input->fd, -1, meta, notes)
				       : open_stream(input, meta, notes);
}

void perfdata_input_close(struct perfdata_input *input)
{
	vec_for_each (file, &input->files)
		mapped_file_close(&file->mapping);
	vec_free(&input->files);
	closep(&input->fd);
}

void perfdata_input_release(const struct perfdata_input *input, const void *bytes,
			    size_t size_bytes)
{
	vec_for_each (file, &input->files)
		mapped_file_release(&file->mapping, bytes, size_bytes);
}

bool perfdata_input_was_cut(const struct perfdata_input *input)
{
	vec_for_each (file, &input->files)
		if (mapped_file_was_cut(&file->mapping))
			return true;
	return false;
}
