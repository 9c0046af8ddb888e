#include "exporter/continuous/continuous.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "exporter/continuous/sampling.h"
#include "history/prune.h"

/* From one start to the next. It doubles for as long as they keep coming. */
#define FIRST_REST_NS NS_PER_SECOND
#define LONGEST_REST_NS (60 * NS_PER_SECOND)
/* A sampler that has not been heard from for this long is not up, and then is given up. */
#define SILENCE_NS (20 * NS_PER_SECOND)
#define PATIENCE_NS (120 * NS_PER_SECOND)
#define STOP_PATIENCE_NS (5 * NS_PER_SECOND)
#define WARNING_QUIET_NS (600 * NS_PER_SECOND)

enum {
	CHILD_PIPE_FD = STDERR_FILENO + 1
};

struct sampler_process {
	/* 0 while there is none. */
	pid_t pid;
	/* -1 once it has been closed at the other end. */
	int pipe_fd;
	struct sampling_turn *turn;
	uint64_t started_ns;
	bool is_given_up;
};

struct continuous {
	struct continuous_options options;
	int epoll_fd;
	/* -1 until the folder has been claimed. */
	int lock_fd;
	struct continuous_shared *shared;
	struct sampler_process processes[SAMPLING_TURNS];
	struct prune_clock clock;
	uint64_t starts, next_start_ns, rest_ns, quiet_until_ns;
};

#define process_for_each(process, continuous)               \
	for (__auto_type process = (continuous)->processes; \
	     process < (continuous)->processes + SAMPLING_TURNS; process++)

static struct sampler_process *other_of(struct continuous *continuous,
					const struct sampler_process *process)
{
	return &continuous->processes[process == continuous->processes];
}

static void end_turn(struct sampling_turn *turn)
{
	atomic_compare_exchange_strong(&turn->until_ns, &(uint64_t){ TURN_ENDLESS },
				       clock_monotonic_ns());
}

static void rest(struct continuous *continuous)
{
	uint64_t now_ns = clock_monotonic_ns();
	bool is_repeated = now_ns < continuous->next_start_ns + LONGEST_REST_NS;

	continuous->rest_ns =
		MAX(is_repeated ? MIN(2 * continuous->rest_ns, LONGEST_REST_NS) : 0, FIRST_REST_NS);
	continuous->next_start_ns = now_ns + continuous->rest_ns;
}

static _Noreturn void run_child(struct sampling_request request, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, "sonde-sampler");
	request.pipe_fd = dup2(request.pipe_fd, CHILD_PIPE_FD);
	/* Connections, counters and the lock must end when the exporter closes them. */
	closefrom(CHILD_PIPE_FD + 1);

	/* If memory runs out, this process is the one to go. */
	int score_fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	error_discard(fd_write_fully(score_fd, "1000", strlen("1000"), ""));
	closep(&score_fd);
	_exit(sampling_run(&request) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static struct sonde_error *spawn(struct continuous *continuous, struct sampler_process *process)
{
	const struct sampler_process *other = other_of(continuous, process);
	pid_t parent = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_os(errno, "cannot make a pipe");

	CLEANUP(closep) int reading = ends[0];
	CLEANUP(closep) int writing = ends[1];

	if (epoll_ctl(continuous->epoll_fd, EPOLL_CTL_ADD, reading,
		      &(struct epoll_event){ EPOLLIN }))
		return error_os(errno, "cannot watch a pipe");
	*process->turn = (struct sampling_turn){ TURN_ENDLESS };
	/* The child would inherit what scrapes have left free in the heap. */
	malloc_trim(0);

	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process");
	if (pid == 0)
		run_child((struct sampling_request){ &continuous->options, continuous->shared,
						     process->turn, other->pid ? other->turn : NULL,
						     writing },
			  parent);
	*process = (struct sampler_process){ pid, take_fd(&reading), process->turn,
					     clock_monotonic_ns() };
	continuous->starts++;
	return NULL;
}

static struct sonde_error *claim(struct continuous *continuous)
{
	const struct continuous_options *options = &continuous->options;

	if (continuous->lock_fd >= 0)
		return NULL;
	TRY(layout_create(options->settings.folder));
	return layout_lock(options->settings.folder, &options->host, &continuous->lock_fd);
}

static void pass_on(struct continuous *continuous, struct sampling_message *message)
{
	struct troubles *troubles = continuous->options.troubles;
	uint64_t now_ns = clock_monotonic_ns();

	message->text[sizeof(message->text) - 1] = '\0';
	if ((unsigned int)message->kind < TROUBLE_KINDS) {
		trouble_report(troubles, message->kind,
			       error_new(SONDE_ERROR_OTHER, "%s", message->text));
	} else if (now_ns >= continuous->quiet_until_ns && troubles->notes &&
		   troubles->notes->on_warning) {
		troubles->notes->on_warning(troubles->notes->context, message->text);
		continuous->quiet_until_ns = now_ns + WARNING_QUIET_NS;
	}
}

static void read_messages(struct continuous *continuous, struct sampler_process *process)
{
	struct sampling_message message;
	ssize_t size;

	if (process->pipe_fd < 0)
		return;
	while ((size = read(process->pipe_fd, &message, sizeof(message))) == sizeof(message))
		pass_on(continuous, &message);
	if (size == 0)
		closep(&process->pipe_fd);
}

/* One that exits with a failure has said why. */
static struct sonde_error *explain_end(const struct sampler_process *process, int status)
{
	if (process->is_given_up)
		return error_new(SONDE_ERROR_OTHER, "the sampling process had stalled");
	if (WIFSIGNALED(status))
		return error_new(SONDE_ERROR_OTHER, "the sampling process has ended: %s",
				 strsignal(WTERMSIG(status)));
	return status ? NULL
		      : error_new(SONDE_ERROR_OTHER, "the sampling process was told to stop");
}

static void reap(struct continuous *continuous, struct sampler_process *process)
{
	struct sampler_process *other = other_of(continuous, process);
	int status = 0;

	if (process->pipe_fd >= 0 || waitpid(process->pid, &status, WNOHANG) == 0)
		return;
	process->pid = 0;
	if (!status && process->turn->until_ns != TURN_ENDLESS)
		return;
	trouble_report(continuous->options.troubles, TROUBLE_SAMPLING,
		       explain_end(process, status));
	/* The memory that may be locked may not be enough for the rings of two. */
	if (other->pid && other->started_ns < process->started_ns)
		end_turn(other->turn);
}

static void watch(struct continuous *continuous, struct sampler_process *process)
{
	uint64_t heard_ns = process->turn->beat_ns ?: process->started_ns;

	read_messages(continuous, process);
	if (!process->is_given_up && clock_monotonic_ns() > heard_ns + PATIENCE_NS) {
		process->is_given_up = true;
		kill(process->pid, SIGKILL);
	}
	reap(continuous, process);
}

/* Null unless a process is to be started. */
static struct sampler_process *find_vacancy(struct continuous *continuous)
{
	process_for_each (process, continuous) {
		const struct sampler_process *other = other_of(continuous, process);

		if (!process->pid && (!other->pid || (other->turn->wants_successor &&
						      other->turn->until_ns == TURN_ENDLESS)))
			return process;
	}
	return NULL;
}

static void update_window(struct continuous *continuous)
{
	struct prune_window window = prune_clock_update(
		&continuous->clock, continuous->options.settings.retention_ns / NS_PER_SECOND,
		clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND,
		clock_read_ns(CLOCK_BOOTTIME) / NS_PER_SECOND);

	continuous->shared->keep_from_s = window.from_s;
	continuous->shared->keep_until_s = window.until_s;
}

void continuous_keep_up(struct continuous *continuous)
{
	struct troubles *troubles = continuous->options.troubles;

	update_window(continuous);
	process_for_each (process, continuous)
		if (process->pid)
			watch(continuous, process);

	struct sampler_process *vacancy = find_vacancy(continuous);

	if (!vacancy || clock_monotonic_ns() < continuous->next_start_ns)
		return;
	if (!trouble_report(troubles, TROUBLE_WRITING, claim(continuous)))
		trouble_report(troubles, TROUBLE_SAMPLING, spawn(continuous, vacancy));
	rest(continuous);
}

/* A full disk is no reason not to serve counters. The claim is then made later. */
static struct sonde_error *claim_unless_full(struct continuous *continuous)
{
	struct sonde_error *error = claim(continuous);
	int errnum = error ? sonde_error_errno(error) : 0;

	if (errnum != ENOSPC && errnum != EDQUOT)
		return error;
	sonde_error_free(error);
	return NULL;
}

struct sonde_error *continuous_start(const struct continuous_options *options, int epoll_fd,
				     struct continuous **result)
{
	if (!options->hierarchies->has_perf)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "--profile-dir needs cgroup v2, or v1's perf_event controller");

	CLEANUP(continuous_stopp) struct continuous *continuous = malloc(sizeof(*continuous));

	if (!continuous)
		return error_no_memory();
	*continuous = (struct continuous){ *options, epoll_fd, .lock_fd = -1 };

	void *shared = mmap(NULL, sizeof(*continuous->shared), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return error_no_memory();
	continuous->shared = shared;
	for (size_t i = 0; i < SAMPLING_TURNS; i++)
		continuous->processes[i].turn = &continuous->shared->turns[i];
	TRY(claim_unless_full(continuous));
	continuous_keep_up(continuous);
	*result = TAKE(continuous);
	return NULL;
}

static void await_end(struct continuous *continuous, struct sampler_process *process,
		      uint64_t deadline_ns)
{
	for (uint64_t now_ns;
	     process->pipe_fd >= 0 && (now_ns = clock_monotonic_ns()) < deadline_ns;) {
		poll(&(struct pollfd){ process->pipe_fd, POLLIN }, 1,
		     (int)((deadline_ns - now_ns) / NS_PER_MS + 1));
		read_messages(continuous, process);
	}
	kill(process->pid, SIGKILL);
	/* One that is stuck in a file system cannot even be killed. */
	waitpid(process->pid, NULL, process->pipe_fd >= 0 ? WNOHANG : 0);
	closep(&process->pipe_fd);
}

void continuous_stop(struct continuous *continuous)
{
	uint64_t deadline_ns = clock_monotonic_ns() + STOP_PATIENCE_NS;

	process_for_each (process, continuous)
		if (process->pid)
			end_turn(process->turn);
	process_for_each (process, continuous)
		if (process->pid)
			await_end(continuous, process, deadline_ns);
	if (continuous->shared)
		munmap(continuous->shared, sizeof(*continuous->shared));
	closep(&continuous->lock_fd);
	free(continuous);
}

const struct continuous_health *continuous_health(const struct continuous *continuous)
{
	return &continuous->shared->health;
}

bool continuous_is_up(const struct continuous *continuous)
{
	process_for_each (process, continuous) {
		uint64_t beat_ns = process->turn->beat_ns;

		if (process->pid && process->pipe_fd >= 0 && beat_ns &&
		    clock_monotonic_ns() < beat_ns + SILENCE_NS)
			return true;
	}
	return false;
}

uint64_t continuous_starts(const struct continuous *continuous)
{
	return continuous->starts;
}
