#include "cli/station.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "remote/remote_machine.h"
#include "workload/workload.h"

#define DEFAULT_SILENCE_NS (20 * NS_PER_SECOND)

static struct sonde_error *parse_target(const char *value, void *field)
{
	struct station_flags *flags = field;
	struct target target;

	TRY(target_parse(value, &target));
	return vec_push(&flags->targets, target);
}

const struct flag station_flags[] = {
	{ 0, "target", "URL", FLAG_CUSTOM, 0,
	  "a device, as ssh://[USER@]HOST[:PORT] or adb://[SERIAL]; may be repeated",
	  .parse = parse_target },
	{ 0, "sudo", NULL, FLAG_ON, offsetof(struct station_flags, sudo),
	  "become root on the device, through sudo or su" },
	{ 0 },
};

struct errand {
	const struct station_flags *flags;
	station_task *task;
	void *context;
	struct deploy_options deploy;
};

static struct sonde_error *visit(const struct errand *errand, const struct target *target,
				 struct station station, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(connection_closep) struct connection *connection = NULL;
	struct deploy_options deploy = errand->deploy;

	deploy.notes = &notes;
	TRY(connection_open(target, &deploy, &connection));
	CLEANUP(remote_machine_free) struct remote_machine remote = { connection };

	station.machine = remote_machine_use(&remote);
	station.connection = connection;
	station.url = target->url;
	return errand->task(&station, errand->context, status);
}

/* "ssh://root@board:22" gives "ssh-root-board-22". */
static void append_plain_name(struct buffer *name, const char *url)
{
	for (const char *next = url; *next; next++) {
		if (isalnum((unsigned char)*next) || strchr("._", *next))
			buffer_append(name, next, 1);
		else if (isalnum((unsigned char)next[1]))
			buffer_append_string(name, "-");
	}
}

static bool has_earlier_namesake(const struct station_flags *flags, size_t index)
{
	CLEANUP(buffer_free) struct buffer own = { 0 };
	CLEANUP(buffer_free) struct buffer other = { 0 };

	append_plain_name(&own, flags->targets.items[index].url);
	for (size_t i = 0; i < index; i++) {
		buffer_clear(&other);
		append_plain_name(&other, flags->targets.items[i].url);
		if (strcmp(buffer_string(&own), buffer_string(&other)) == 0)
			return true;
	}
	return false;
}

static bool names_a_file(const char *path)
{
	struct stat status;

	return path && *path && strcmp(path, "-") != 0 &&
	       (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

/* The device's name goes before the extension, which may decide the format. */
static void name_own_file(const struct station_flags *flags, size_t index, const char *path,
			  struct buffer *own)
{
	const char *extension = strrchr(path_last_part(path), '.') ?: strchr(path, '\0');

	buffer_append(own, path, extension - path);
	buffer_append_string(own, ".");
	append_plain_name(own, flags->targets.items[index].url);
	if (has_earlier_namesake(flags, index))
		buffer_printf(own, "+%zu", index + 1);
	buffer_append_string(own, extension);
}

static struct sonde_error *visit_one_of_several(const struct errand *errand, size_t index,
						struct station station, int *status)
{
	const struct target *target = &errand->flags->targets.items[index];
	CLEANUP(buffer_free) struct buffer path = { 0 };

	console_set_subject(target->url);
	if (names_a_file(station.output_path)) {
		name_own_file(errand->flags, index, station.output_path, &path);
		TRY(buffer_check(&path));
		station.output_path = buffer_string(&path);
	}
	return visit(errand, target, station, status);
}

/* The terminal signals the children itself. What is sent to this process alone is passed on. */
static int await_child(const int_vec *children, size_t index, const sigset_t *signals)
{
	siginfo_t info;
	int status = EXIT_FAILURE << 8;

	while (waitpid(children->items[index], &status, WNOHANG) == 0) {
		if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD ||
		    (info.si_signo == SIGINT && info.si_code == SI_KERNEL))
			continue;
		for (size_t i = index; i < children->count; i++)
			kill(children->items[i], info.si_signo);
	}
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static struct sonde_error *visit_several(const struct errand *errand, struct station station,
					 int *status)
{
	CLEANUP(vec_free) int_vec children = { 0 };
	sigset_t signals = workload_stop_signals(), before;
	struct sonde_error *error = NULL;

	/*
	 * It stays open to the end, when the kernel gives up the lock of a child that has printed.
	 */
	station.turn_fd = memfd_create("turn", MFD_CLOEXEC);
	if (station.turn_fd < 0)
		return error_os(errno, "cannot make a lock");
	TRY(vec_reserve(&children, errand->flags->targets.count));
	signal(SIGCHLD, SIG_DFL);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, &before);
	while (!error && children.count < errand->flags->targets.count) {
		pid_t pid = fork();

		if (pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGTERM);
			sigprocmask(SIG_SETMASK, &before, NULL);
			return visit_one_of_several(errand, children.count, station, status);
		}
		error = pid < 0 ? error_os(errno, "cannot start a process")
				: vec_push(&children, pid);
	}
	for (size_t i = 0; i < children.count; i++) {
		int own_status = await_child(&children, i, &signals);

		*status = *status ?: own_status;
	}
	return error;
}

struct sonde_error *stations_run(const struct station_flags *flags, const char *output_path,
				 station_task *task, void *context, int *status)
{
	const char *silence = getenv("SONDE_REMOTE_TIMEOUT"), *folder = getenv("SONDE_REMOTE_DIR");
	struct station station = { scope_flags_machine(), .output_path = output_path,
				   .turn_fd = -1 };
	struct errand errand = { flags,
				 task,
				 context,
				 { flags->sudo, folder && *folder ? folder : NULL,
				   DEFAULT_SILENCE_NS } };

	if (!flags->targets.count && flags->sudo)
		return error_new(SONDE_ERROR_USAGE,
				 "--sudo needs --target\non this machine, run sonde under sudo");
	if (!flags->targets.count)
		return task(&station, context, status);
	if (silence && *silence &&
	    !parse_duration(silence, NS_PER_SECOND, &errand.deploy.silence_ns))
		return error_new(
			SONDE_ERROR_USAGE,
			"SONDE_REMOTE_TIMEOUT is '%s', and not a duration such as 20 or 5m",
			silence);
	return flags->targets.count == 1 ? visit(&errand, &flags->targets.items[0], station, status)
					 : visit_several(&errand, station, status);
}

struct sonde_error *station_await_turn(const struct station *station, FILE *heading)
{
	if (!station_is_one_of_several(station) || names_a_file(station->output_path))
		return NULL;
	if (lockf(station->turn_fd, F_LOCK, 0) < 0)
		return error_os(errno, "cannot wait for the other devices' output");
	if (heading) {
		fputs("\n== ", heading);
		text_write(heading, station->url);
		fputs(" ==\n", heading);
	}
	return NULL;
}

struct sonde_error *station_begin_results(const struct station *station, FILE *heading)
{
	if (station->connection)
		TRY(connection_check(station->connection));
	return station_await_turn(station, heading);
}

void station_end_results(const struct station *station)
{
	if (station_is_one_of_several(station))
		TEMP_FAILURE_RETRY(lockf(station->turn_fd, F_ULOCK, 0));
}

struct relay_options station_relay_options(const struct station *station, struct notes *notes)
{
	return (struct relay_options){ !station_is_one_of_several(station), STDOUT_FILENO, notes };
}
