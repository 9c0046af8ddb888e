#include "exporter/profiler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/parse.h"
#include "exporter/cpu_profile.h"
#include "exporter/past_profile.h"
#include "exporter/selection.h"

#define DEFAULT_DURATION_NS (30 * NS_PER_SECOND)
#define LONGEST_DURATION_NS (300 * NS_PER_SECOND)
/* For naming the samples. */
#define PATIENCE_NS (120 * NS_PER_SECOND)

enum {
	RESULT_FD = STDERR_FILENO + 1,
	READ_BYTES = 64 << 10,
	/* The folder has nothing of the time or the job that was asked for. */
	EXIT_NOT_FOUND = 4,
};

/* One of the two. */
struct wanted_profile {
	const struct cpu_profile_request *now;
	const struct past_request *past;
};

static _Noreturn void run_child(const struct profiler *profiler, struct wanted_profile wanted,
				int pipe_fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(pipe_fd, RESULT_FD);
	/* Connections and counters must end when the exporter closes them. */
	closefrom(RESULT_FD + 1);

	FILE *result = fdopen(RESULT_FD, "w");
	if (!result)
		_exit(EXIT_FAILURE);

	struct sonde_error *error =
		wanted.past ? past_profile_write(profiler->folder, wanted.past, result)
			    : cpu_profile_take(wanted.now, profiler->machine, result);
	if (error)
		fputs(sonde_error_message(error), result);
	if (fclose(result) == 0 && !error)
		_exit(EXIT_SUCCESS);
	_exit(error && wanted.past && sonde_error_code(error) == SONDE_ERROR_NOT_FOUND
		      ? EXIT_NOT_FOUND
		      : EXIT_FAILURE);
}

static struct sonde_error *start_run(struct profiler *profiler, struct profiler_run *run,
				     struct wanted_profile wanted)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");

	CLEANUP(closep) int reading = ends[0];
	CLEANUP(closep) int writing = ends[1];
	if (fcntl(reading, F_SETFL, O_NONBLOCK) < 0 ||
	    epoll_ctl(profiler->epoll_fd, EPOLL_CTL_ADD, reading, &(struct epoll_event){ EPOLLIN }))
		return error_os(errno, "cannot watch a pipe");

	pid_t pid = fork();
	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0)
		run_child(profiler, wanted, writing);
	*run = (struct profiler_run){
		.pid = pid,
		.pipe_fd = take_fd(&reading),
		.deadline_ns = clock_monotonic_ns() + (wanted.now ? wanted.now->duration_ns : 0) +
			       PATIENCE_NS,
		.content_type = wanted.past && wanted.past->wants_page ? "text/html; charset=utf-8"
								       : "application/octet-stream",
	};
	return NULL;
}

static void refuse(struct profiler *profiler, struct http_request *request,
		   struct sonde_error *error)
{
	error = error_wrap(error, "cannot take a profile");
	http_answer_text(request, HTTP_SERVER_ERROR, sonde_error_message(error));
	trouble_report(profiler->troubles, TROUBLE_PROFILE, error);
}

/* Only a cgroup that discovery has seen is accepted, so no request can name another folder. */
static bool find_cgroup(const struct profiler *profiler, const char *typed,
			struct cpu_profile_request *wanted)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	const char *path = selection_tidy_path(typed, profiler->hierarchies, &arena);
	size_t hierarchy = 0;

	wanted->folder = path ? discovery_find(profiler->discovery, path, &hierarchy) : NULL;
	wanted->by_processes = hierarchy != 0 || !profiler->hierarchies->has_perf;
	return wanted->folder;
}

static void start_or_refuse(struct profiler *profiler, struct http_request *request,
			    struct wanted_profile wanted)
{
	struct profiler_run *run = profiler->runs, *end = run + PROFILER_RUN_LIMIT;

	while (run < end && run->request)
		run++;
	if (run == end) {
		http_answer_text(request, HTTP_TOO_MANY_REQUESTS,
				 "too many profiles are being taken");
		return;
	}

	struct sonde_error *error = start_run(profiler, run, wanted);
	if (error) {
		refuse(profiler, request, error);
		return;
	}
	run->request = request;
	http_defer(request);
}

static void handle_past(struct profiler *profiler, struct http_request *request)
{
	CLEANUP(past_request_free) struct past_request past = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = past_request_parse(&past, request, profiler->host.text);

	if (!profiler->folder)
		http_answer_text(request, HTTP_NOT_FOUND,
				 "past profiles are kept only with --profile-dir");
	else if (error)
		http_answer_text(request, HTTP_BAD_REQUEST, sonde_error_message(error));
	else
		start_or_refuse(profiler, request, (struct wanted_profile){ .past = &past });
}

static void handle_now(struct profiler *profiler, struct http_request *request)
{
	const char *seconds = http_parameter(request, "seconds");
	const char *cgroup = http_parameter(request, "cgroup");
	struct cpu_profile_request wanted = { .duration_ns = DEFAULT_DURATION_NS };

	if (seconds && (!parse_duration(seconds, NS_PER_SECOND, &wanted.duration_ns) ||
			!wanted.duration_ns || wanted.duration_ns > LONGEST_DURATION_NS))
		http_answer_text(request, HTTP_BAD_REQUEST,
				 "seconds must be above 0, and at most 300");
	else if (cgroup && !find_cgroup(profiler, cgroup, &wanted))
		http_answer_text(request, HTTP_NOT_FOUND, "there is no such cgroup");
	else
		start_or_refuse(profiler, request, (struct wanted_profile){ &wanted });
}

void profiler_handle(struct profiler *profiler, struct http_request *request)
{
	(past_request_is_meant(request) ? handle_past : handle_now)(profiler, request);
}

/* Says whether the output has ended. */
static bool read_output(struct profiler_run *run)
{
	char bytes[READ_BYTES];
	ssize_t size;

	while ((size = read(run->pipe_fd, bytes, sizeof(bytes))) > 0)
		buffer_append(&run->output, bytes, size);
	return size == 0;
}

/* Returns the process's status. */
static int end_process(struct profiler_run *run, bool by_force)
{
	int status = -1;

	if (by_force)
		kill(run->pid, SIGKILL);
	waitpid(run->pid, &status, 0);
	closep(&run->pipe_fd);
	return status;
}

static void finish_run(struct profiler *profiler, struct profiler_run *run, bool is_overdue)
{
	struct http_request *request = TAKE(run->request);
	int status = end_process(run, is_overdue);

	if (status == 0)
		http_answer(request, HTTP_OK, run->content_type, &run->output);
	else if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
		http_answer_text(request, HTTP_NOT_FOUND, buffer_string(&run->output));
	else if (WIFEXITED(status))
		refuse(profiler, request,
		       error_new(SONDE_ERROR_OTHER, "%s", buffer_string(&run->output)));
	else
		refuse(profiler, request,
		       error_new(SONDE_ERROR_OTHER, "%s",
				 is_overdue ? "it took too long" : strsignal(WTERMSIG(status))));
	buffer_free(&run->output);
}

void profiler_keep_up(struct profiler *profiler)
{
	for (struct profiler_run *run = profiler->runs; run < profiler->runs + PROFILER_RUN_LIMIT;
	     run++) {
		if (!run->request)
			continue;
		if (read_output(run))
			finish_run(profiler, run, false);
		else if (clock_monotonic_ns() >= run->deadline_ns)
			finish_run(profiler, run, true);
	}
}

void profiler_stop(struct profiler *profiler)
{
	for (struct profiler_run *run = profiler->runs; run < profiler->runs + PROFILER_RUN_LIMIT;
	     run++) {
		if (!run->request)
			continue;
		end_process(run, true);
		buffer_free(&run->output);
		http_answer_text(TAKE(run->request), HTTP_UNAVAILABLE, "the exporter is stopping");
	}
}
