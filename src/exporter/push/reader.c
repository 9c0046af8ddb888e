/* The child sends an error's code and message, or else 0 and the batch. */
#include "exporter/push/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"

#define NAME "the reader's answer"

/* A reader hangs if it does not run for so long, or if it runs for far longer than any file takes.
 */
enum {
	STALL_MS = 5000,
	CPU_LIMIT_SECONDS = 120,
};

static void put_number(struct buffer *out, uint64_t number)
{
	buffer_append(out, &number, sizeof(number));
}

static void put_string(struct buffer *out, const char *string)
{
	buffer_append(out, string, strlen(string) + 1);
}

static void put_batch(struct buffer *out, const struct batch *batch)
{
	put_number(out, batch->jobs.count);
	vec_for_each (job, &batch->jobs) {
		put_string(out, job->cgroup ?: "");
		put_string(out, job->target ?: "");
		put_number(out, job->parts.count);
		vec_for_each (part, &job->parts) {
			put_number(out, part->bytes.count);
			buffer_append(out, part->bytes.items, part->bytes.count);
		}
	}
}

static _Noreturn void run_child(int fd, const struct layout_file *file,
				const struct push_settings *settings, int answer_fd)
{
	struct batch batch = { 0 };
	struct buffer out = { 0 };

	/* It has the pusher's claim on the file too. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "sonde-reader");
	setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS });

	struct sonde_error *error = batch_build(fd, file, settings, &batch);

	put_number(&out, error ? sonde_error_code(error) : 0);
	if (error)
		put_string(&out, sonde_error_message(error));
	else
		put_batch(&out, &batch);
	_exit(error_discard(
		buffer_check(&out)
			?: fd_write_fully(answer_fd, out.bytes.items, out.bytes.count, NAME)));
}

static struct sonde_error *take_job(struct cursor *in, struct arena *arena, struct batch_job *job)
{
	job->cgroup = arena_strdup(arena, cursor_string(in));
	job->target = arena_strdup(arena, cursor_string(in));
	if (!job->cgroup || !job->target)
		return error_no_memory();

	size_t part_count = cursor_u64(in);

	TRY(vec_resize(&job->parts, part_count));
	vec_for_each (part, &job->parts) {
		struct cursor bytes = cursor_split(in, cursor_u64(in));

		buffer_append(part, bytes.next, cursor_left(&bytes));
		TRY(buffer_check(part));
	}
	return NULL;
}

static struct sonde_error *take_answer(const struct buffer *answer, struct batch *batch)
{
	struct cursor in = cursor_over(answer->bytes.items, answer->bytes.count);
	enum sonde_error_code code = cursor_u64(&in);

	if (code)
		return error_new(code, "%s", cursor_string(&in));

	size_t job_count = cursor_u64(&in);

	TRY(vec_resize(&batch->jobs, job_count));
	vec_for_each (job, &batch->jobs)
		TRY(take_job(&in, &batch->arena, job));
	return in.failed ? error_new(SONDE_ERROR_OTHER, NAME " is cut short") : NULL;
}

static struct sonde_error *explain_end(const struct layout_file *file, int number)
{
	bool is_crash = number == SIGSEGV || number == SIGBUS || number == SIGABRT ||
			number == SIGILL || number == SIGTRAP || number == SIGFPE;

	return error_new(is_crash ? SONDE_ERROR_FORMAT : SONDE_ERROR_OTHER,
			 "the reader of %s has ended: %s", layout_name_of(file).text,
			 strsignal(number));
}

/* False if it hangs. Once it has begun to answer, it has no more need of any file. */
static bool await_answer(pid_t pid, int fd)
{
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0)
		return true;
	for (uint64_t used_ns = 0, idle_ms = 0; idle_ms < STALL_MS;) {
		int ready = poll(&(struct pollfd){ fd, POLLIN }, 1, STALL_MS / 10);
		uint64_t before_ns = used_ns;

		if (ready > 0)
			return true;
		used_ns = clock_read_ns(clock);
		idle_ms = used_ns == before_ns ? idle_ms + STALL_MS / 10 : 0;
	}
	return false;
}

struct sonde_error *reader_build_batch(int fd, const struct layout_file *file,
				       const struct push_settings *settings, struct batch *batch)
{
	CLEANUP(buffer_free) struct buffer answer = { 0 };
	int ends[2], status = 0;

	/* Those that were given up. One that is stuck in a file system does not end at once. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");

	CLEANUP(closep) int own = ends[0];
	CLEANUP(closep) int other = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0) {
		closep(&own);
		run_child(fd, file, settings, other);
	}
	closep(&other);
	if (!await_answer(pid, own)) {
		kill(pid, SIGKILL);
		return error_new(SONDE_ERROR_OTHER, "the reader of %s has stalled",
				 layout_name_of(file).text);
	}

	struct sonde_error *error = fd_read_all(own, NAME, INT32_MAX, &answer);

	closep(&own);
	waitpid(pid, &status, 0);
	if (error)
		return error;
	return WIFSIGNALED(status) ? explain_end(file, WTERMSIG(status))
				   : take_answer(&answer, batch);
}
