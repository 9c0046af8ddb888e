#include "agent/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/file.h"

enum {
	/* The most that one answer carries, and so what a slow round trip limits the command to. */
	OUTPUT_PIPE_BYTES = 1 << 20
};

static struct sonde_error *replace_by_pipe(int standard_fd, int *other_fd)
{
	int ends[2], own = standard_fd == STDIN_FILENO ? 0 : 1;

	if (pipe2(ends, O_CLOEXEC) < 0 || dup2(ends[own], standard_fd) < 0)
		return error_os(errno, "cannot make a pipe for the command");
	close(ends[own]);
	*other_fd = ends[!own];
	return NULL;
}

struct sonde_error *streams_open(struct streams *streams)
{
	streams->end_fd = eventfd(0, EFD_CLOEXEC);
	if (streams->end_fd < 0)
		return error_os(errno, "cannot make an eventfd");
	TRY(replace_by_pipe(STDIN_FILENO, &streams->input_fd));
	TRY(replace_by_pipe(STDOUT_FILENO, &streams->output_fds[0]));
	fcntl(STDOUT_FILENO, F_SETPIPE_SZ, OUTPUT_PIPE_BYTES);
	return replace_by_pipe(STDERR_FILENO, &streams->output_fds[1]);
}

struct sonde_error *streams_give_input(struct streams *streams, struct wire *request)
{
	const void *bytes;
	size_t size_bytes;

	wire_bytes(request, &bytes, &size_bytes);
	TRY(wire_check(request));
	if (!size_bytes)
		closep(&streams->input_fd);
	return fd_write_fully(streams->input_fd, bytes, size_bytes, "the command's input");
}

static struct sonde_error *put_content(struct wire *reply, int fd)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	int waiting_bytes = 0;

	ioctl(fd, FIONREAD, &waiting_bytes);
	TRY(vec_reserve(&content.bytes, waiting_bytes));
	TRY(fd_read_fully(fd, content.bytes.items, waiting_bytes, &content.bytes.count,
			  "the command's output"));
	wire_put_bytes(reply, content.bytes.items, content.bytes.count);
	return NULL;
}

struct sonde_error *streams_take_output(struct streams *streams, struct wire *request,
					struct wire *reply)
{
	int *fds = streams->output_fds;

	for (int i = 0; i < 2; i++)
		if (!wire_get(request))
			closep(&fds[i]);

	struct pollfd polls[] = { { streams->end_fd, POLLIN },
				  { fds[0], POLLIN },
				  { fds[1], POLLIN } };
	if (TEMP_FAILURE_RETRY(poll(polls, ARRAY_SIZE(polls), -1)) < 0)
		return error_os(errno, "cannot wait for the command's output");
	for (int i = 0; i < 2; i++)
		TRY(put_content(reply, fds[i]));
	wire_put(reply, polls[0].revents != 0);
	return NULL;
}

void streams_end(struct streams *streams)
{
	eventfd_write(streams->end_fd, 1);
}
