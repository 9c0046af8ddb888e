#include "remote/transport.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"

enum {
	WORDS_LIMIT_BYTES = 1 << 20,
	LAST_WORDS_BYTES = 2048,
	EXIT_CANNOT_RUN = 127,
	/*
	 * Unlike the usual ones it is not kept from ssh, which still restores the terminal for it.
	 */
	ENDING_SIGNAL = SIGALRM,
	ENDING_PATIENCE_MS = 500,
	/* ssh says why it has failed only after it has closed the line. */
	EXPLANATION_PATIENCE_MS = 200,
};

/*
 * Like git's GIT_SSH_COMMAND, $SONDE_SSH is a shell command. The arguments never become shell text.
 */
static struct sonde_error *spell_command(const struct target_address *target, struct buffer *script,
					 string_vec *words)
{
	const char *ssh = getenv("SONDE_SSH");
	const char *destination = target->destination;

	if (target->kind == TARGET_COMMAND)
		buffer_append_string(script, target->command);
	else if (target->kind == TARGET_ADB)
		buffer_append_string(script, *destination ? "exec adb -s \"$1\" shell -T sh"
							  : "exec adb shell -T sh");
	else
		buffer_printf(script, "%s -T %s\"$1\" sh", ssh && *ssh ? ssh : "exec ssh",
			      *target->port ? "-p \"$2\" " : "");
	TRY(buffer_check(script));

	const char *all[] = { "sh",         "-c", buffer_string(script), "sh", destination,
			      target->port, NULL };
	return vec_append(words, all, ARRAY_SIZE(all));
}

/*
 * The request to stop goes to the whole process group, and must not cut the line on which the last
 * data are to come. ssh cannot leave the group, as it may have to ask for a password. It respects
 * ignored signals except as the client of a ControlMaster, so SIGINT is blocked as well.
 */
static void shield_from_stops(enum target_kind kind)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	if (kind == TARGET_ADB) {
		setsid();
	} else {
		signal(SIGHUP, SIG_IGN);
		signal(SIGINT, SIG_IGN);
		signal(SIGTERM, SIG_IGN);
		signal(SIGUSR2, SIG_IGN);
		sigaddset(&blocked, SIGINT);
	}
	sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static struct sonde_error *adopt_socket(struct transport *transport, int given_fd)
{
	int type = 0;

	getsockopt(given_fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (type != SOCK_STREAM)
		return error_new(SONDE_ERROR_USAGE, "descriptor %d is not an open stream socket",
				 given_fd);

	int fd = fcntl(given_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0)
		return error_os(errno, "cannot set up the connection");
	*transport = (struct transport){ true, .fd = fd, .words_fd = -1 };
	return NULL;
}

static struct sonde_error *start_program(struct transport *transport,
					 const struct target_address *target)
{
	CLEANUP(buffer_free) struct buffer script = { 0 };
	CLEANUP(vec_free) string_vec words = { 0 };
	/* Unlike a pipe, it needs no reader. */
	CLEANUP(closep) int words_fd = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int ends[2];

	TRY(spell_command(target, &script, &words));
	if (words_fd < 0 || ftruncate(words_fd, WORDS_LIMIT_BYTES) < 0 ||
	    fcntl(words_fd, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_os(errno, "cannot set up the connection");
	CLEANUP(closep) int near_fd = ends[0];
	CLEANUP(closep) int far_fd = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0) {
		shield_from_stops(target->kind);
		prctl(PR_SET_PDEATHSIG, ENDING_SIGNAL);
		if (dup2(far_fd, STDIN_FILENO) >= 0 && dup2(far_fd, STDOUT_FILENO) >= 0 &&
		    dup2(words_fd, STDERR_FILENO) >= 0)
			execv("/bin/sh", (char **)words.items);
		_exit(EXIT_CANNOT_RUN);
	}
	*transport = (struct transport){ true, pid, take_fd(&near_fd), take_fd(&words_fd) };
	return NULL;
}

struct sonde_error *transport_open(struct transport *transport, const struct target_address *target)
{
	return target->kind == TARGET_SOCKET ? adopt_socket(transport, target->fd)
					     : start_program(transport, target);
}

void transport_last_words(const struct transport *transport, struct buffer *words)
{
	/* The writers share this descriptor's position. */
	off_t end = lseek(transport->words_fd, 0, SEEK_CUR);
	off_t start = MAX(end - LAST_WORDS_BYTES, 0);
	char text[LAST_WORDS_BYTES];
	ssize_t length = end > 0 ? pread(transport->words_fd, text, end - start, start) : 0;

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (text[i] && text[i] != '\r')
			buffer_append(words, &text[i], 1);
}

void transport_drain(struct transport *transport, int patience_ms)
{
	uint64_t deadline_ns = clock_monotonic_ns() + patience_ms * NS_PER_MS, now_ns;
	struct pollfd output = { transport->fd, POLLIN };
	char dropped[1 << 14];

	shutdown(transport->fd, SHUT_WR);
	while ((now_ns = clock_monotonic_ns()) < deadline_ns &&
	       poll(&output, 1, (deadline_ns - now_ns) / NS_PER_MS) > 0 &&
	       read(transport->fd, dropped, sizeof(dropped)) > 0)
		continue;
}

struct sonde_error *transport_explain(struct transport *transport, struct sonde_error *error)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	transport_drain(transport, EXPLANATION_PATIENCE_MS);
	transport_last_words(transport, &words);
	return words.bytes.count ? error_advise(error, "%s", buffer_string(&words)) : error;
}

void transport_close(struct transport *transport)
{
	if (!transport->is_open)
		return;
	if (transport->pid) {
		kill(transport->pid, ENDING_SIGNAL);
		transport_drain(transport, ENDING_PATIENCE_MS);
		kill(transport->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(transport->pid, NULL, 0));
	}
	close(transport->fd);
	closep(&transport->words_fd);
	*transport = (struct transport){ 0 };
}
