#include "remote/simpleperf.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/file.h"
#include "protocol/protocol.h"
#include "workload/workload.h"

enum {
	/* simpleperf does not stop while it waits for the app. */
	MAX_STOP_REQUESTS = 3,
};

#define MAX_RECORDING_BYTES (UINT64_C(2) << 30)

/*
 * simpleperf goes through simpleperf_app_runner by itself. The end of the input stops it, so a lost
 * connection does too. A shell's background jobs ignore SIGINT, and SIGTERM means the same to it.
 */
static const char recording_script[] =
	"file=$folder/.sonde-app-$$.data\n"
	"trap '' HUP PIPE\n"
	"exec 3<&0\n"
	"simpleperf record --app $app -o \"$file\" \"$@\" </dev/null >&2 3<&- &\n"
	"recorder=$!\n"
	"{ read line <&3; kill $recorder; } >/dev/null 2>&1 &\n"
	"stopper=$!\n"
	"echo; echo \"" PROTOCOL_MARK "started\"\n"
	"wait $recorder; status=$?\n"
	"kill $stopper 2>/dev/null\n"
	"size=0\n"
	"[ $status = 0 ] && size=$(wc -c <\"$file\") && exec <\"$file\"\n"
	"rm -f \"$file\"\n"
	"echo \"" PROTOCOL_MARK "$size\"\n"
	"[ \"${size:-0}\" = 0 ] || cat\n"
	"exit\n";

static struct sonde_error *start(const struct simpleperf_run *run, struct transport *transport)
{
	CLEANUP(buffer_free) struct buffer script = { 0 };
	CLEANUP(buffer_free) struct buffer answer = { 0 };

	buffer_printf(&script, "app=%s folder=", run->options->app);
	deploy_append_quoted(&script, run->options->folder ?: "/data/local/tmp");
	buffer_append_string(&script, "; set --");
	vec_for_each (word, &run->arguments) {
		buffer_append_string(&script, " ");
		deploy_append_quoted(&script, *word);
	}
	buffer_printf(&script, "\n%s", recording_script);
	return deploy_ask(transport, run->options, &script, &answer);
}

static struct sonde_error *await_end(const struct transport *transport, int signal_fd)
{
	struct pollfd fds[] = { { transport->fd, POLLIN }, { signal_fd, POLLIN } };
	struct signalfd_siginfo signal;

	for (int requests = 0; requests < MAX_STOP_REQUESTS;) {
		if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
			return error_os(errno, "cannot wait for it");
		if (fds[0].revents)
			return NULL;
		if (read(signal_fd, &signal, sizeof(signal)) == sizeof(signal) && !requests++)
			send(transport->fd, "\n", 1, MSG_NOSIGNAL);
	}
	return error_new(SONDE_ERROR_OTHER, "it was given up before it had stopped");
}

static struct sonde_error *follow(const struct simpleperf_run *run, struct transport *transport)
{
	sigset_t stops = workload_stop_signals(), before;
	CLEANUP(closep) int signal_fd = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signal_fd < 0)
		return error_os(errno, "cannot watch for signals");
	sigprocmask(SIG_BLOCK, &stops, &before);

	struct sonde_error *error = start(run, transport);

	if (!error) {
		notes_inform(
			run->options->notes,
			"%s is not debuggable, so the device's simpleperf records it, as soon as it runs",
			run->options->app);
		error = await_end(transport, signal_fd);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return error;
}

static struct sonde_error *receive(const struct simpleperf_run *run, struct transport *transport,
				   uint64_t *size_bytes)
{
	CLEANUP(buffer_free) struct buffer answer = { 0 };
	char chunk[1 << 16];
	size_t got;

	TRY(deploy_ask(transport, run->options, NULL, &answer));
	*size_bytes = strtoull(buffer_string(&answer), NULL, 10);
	if (!*size_bytes)
		return error_new(
			SONDE_ERROR_PERMISSION,
			"the device's simpleperf failed\n"
			"it needs Android 10, and <profileable android:shell=\"true\"/> in the app's manifest");
	if (*size_bytes > MAX_RECORDING_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "the recording has more than 2 GiB");
	for (uint64_t left = *size_bytes; left; left -= got) {
		TRY(fd_read_fully(transport->fd, chunk, MIN(left, sizeof(chunk)), &got,
				  "the recording"));
		if (!got)
			return error_new(SONDE_ERROR_OTHER, "the connection was closed");
		TRY(fd_write_fully(run->fd, chunk, got, run->name));
	}
	return NULL;
}

struct sonde_error *simpleperf_record(const struct simpleperf_run *run, uint64_t *size_bytes)
{
	CLEANUP(transport_close) struct transport transport = { 0 };
	CLEANUP(buffer_free) struct buffer words = { 0 };

	TRY(transport_open(&transport, run->address));

	struct sonde_error *error = follow(run, &transport) ?: receive(run, &transport, size_bytes);

	if (error)
		return transport_explain(&transport,
					 error_wrap(error, "cannot record %s", run->options->app));
	/* Only it knows how many samples it has dropped. */
	transport_last_words(&transport, &words);
	if (words.bytes.count)
		notes_inform(run->options->notes, "%s", buffer_string(&words));
	return NULL;
}
