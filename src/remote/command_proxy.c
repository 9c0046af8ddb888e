#include "remote/command_proxy.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "workload/workload.h"

/* An impatient second press must not cost the data that the first one asked for. */
#define INSISTENCE_NS (3 * NS_PER_SECOND)

enum {
	/* By the third, the agent kills the command. */
	PASSED_SIGNALS = 3,
	INPUT_BYTES = 64 << 10
};

/* Returns 0 once the proxy is closing. */
static ssize_t read_unless_closing(const struct command_proxy *proxy, int fd, void *bytes,
				   size_t size_bytes)
{
	struct pollfd polls[] = { { proxy->closing_fd, POLLIN }, { fd, POLLIN } };

	if (TEMP_FAILURE_RETRY(poll(polls, ARRAY_SIZE(polls), -1)) < 0 || polls[0].revents)
		return 0;
	return read(fd, bytes, size_bytes);
}

static void *pass_input(void *context)
{
	const struct command_proxy *proxy = context;
	char bytes[INPUT_BYTES];
	ssize_t count = 0;

	for (;;) {
		CLEANUP(wire_free) struct wire wire = { 0 };

		if (proxy->options.gives_input)
			count = read_unless_closing(proxy, STDIN_FILENO, bytes, sizeof(bytes));
		wire_put_bytes(&wire, bytes, MAX(count, 0));
		if (error_discard(
			    connection_call(proxy->connection, LANE_INPUT, ASK_INPUT, &wire)) ||
		    count <= 0)
			return NULL;
	}
}

/*
 * A stream that cannot be written is closed on the device too, as the command would find it here.
 */
static struct sonde_error *pass_some_output(const struct command_proxy *proxy, bool is_open[2],
					    bool *is_last)
{
	const int fds[] = { proxy->options.stdout_fd, STDERR_FILENO };
	CLEANUP(wire_free) struct wire wire = { 0 };
	const void *bytes;
	size_t size_bytes;

	for (int i = 0; i < 2; i++)
		wire_put(&wire, is_open[i]);
	TRY(connection_call(proxy->connection, LANE_OUTPUT, ASK_OUTPUT, &wire));
	for (int i = 0; i < 2; i++) {
		wire_bytes(&wire, &bytes, &size_bytes);
		CLEANUP(sonde_error_freep)
		struct sonde_error *error =
			fd_write_fully(fds[i], bytes, size_bytes, "the command's output");

		is_open[i] = is_open[i] && !error;
		if (error && sonde_error_errno(error) != EPIPE)
			notes_demote(proxy->options.notes, TAKE(error));
	}
	*is_last = wire_get(&wire);
	return wire_check(&wire);
}

static void *pass_output(void *context)
{
	const struct command_proxy *proxy = context;
	bool is_open[] = { true, true }, is_last = false;
	struct sonde_error *error = NULL;

	while (!error && !is_last)
		error = pass_some_output(proxy, is_open, &is_last);
	if (error)
		connection_break(proxy->connection, error);
	return NULL;
}

static void *pass_signals(void *context)
{
	const struct command_proxy *proxy = context;
	struct signalfd_siginfo info;
	uint64_t first_ns = 0;

	for (int count = 1; read_unless_closing(proxy, proxy->signal_fd, &info, sizeof(info)) > 0;
	     count++) {
		first_ns = first_ns ?: clock_monotonic_ns();
		if (count >= PASSED_SIGNALS && clock_monotonic_ns() - first_ns > INSISTENCE_NS)
			connection_break(
				proxy->connection,
				error_new(SONDE_ERROR_OTHER, "it was given up on request"));
		else if (count <= PASSED_SIGNALS)
			connection_signal(proxy->connection, info.ssi_signo);
	}
	return NULL;
}

static struct sonde_error *start(struct command_proxy *proxy, struct command_proxy_thread *thread,
				 void *(*run)(void *context))
{
	if (!thread->is_running)
		TRY(thread_start_deaf(&thread->id, run, proxy));
	thread->is_running = true;
	return NULL;
}

static void join(struct command_proxy_thread *thread)
{
	if (TAKE(thread->is_running))
		pthread_join(thread->id, NULL);
}

struct sonde_error *command_proxy_open(struct command_proxy *proxy, struct connection *connection,
				       const struct command_proxy_options *options)
{
	sigset_t signals = workload_stop_signals();

	*proxy = (struct command_proxy){ connection, *options,
					 .signal_fd =
						 signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
					 .closing_fd = eventfd(0, EFD_CLOEXEC) };
	pthread_sigmask(SIG_BLOCK, &signals, &proxy->earlier_mask);
	if (proxy->signal_fd < 0 || proxy->closing_fd < 0)
		return error_os(errno, "cannot watch for signals");
	TRY(start(proxy, &proxy->input, pass_input));
	return start(proxy, &proxy->output, pass_output);
}

struct sonde_error *command_proxy_pass_signals(struct command_proxy *proxy)
{
	return start(proxy, &proxy->signals, pass_signals);
}

void command_proxy_await_output(struct command_proxy *proxy)
{
	join(&proxy->output);
}

void command_proxy_close(struct command_proxy *proxy)
{
	struct signalfd_siginfo info;

	if (!proxy->connection)
		return;
	connection_break(proxy->connection,
			 error_new(SONDE_ERROR_OTHER, "its measurement is over"));
	eventfd_write(proxy->closing_fd, 1);
	join(&proxy->input);
	join(&proxy->output);
	join(&proxy->signals);
	/* A request that is still pending would be fatal as soon as it is unblocked. */
	while (read(proxy->signal_fd, &info, sizeof(info)) > 0)
		continue;
	pthread_sigmask(SIG_SETMASK, &proxy->earlier_mask, NULL);
	closep(&proxy->signal_fd);
	closep(&proxy->closing_fd);
	proxy->connection = NULL;
}
