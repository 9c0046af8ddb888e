#include "cli/targets.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/background.h"
#include "cli/console.h"
#include "cli/password.h"
#include "cli/scope_flags.h"
#include "record/dump_signal.h"
#include "remote/app.h"
#include "remote/control_master.h"
#include "workload/workload.h"

#define DEFAULT_SILENCE_NS (20 * NS_PER_SECOND)

static struct sonde_error *parse_target(const char *value, void *field)
{
	struct target_flags *flags = field;
	struct target_address target;

	TRY(target_address_parse(value, &target));
	return vec_push(&flags->targets, target);
}

static struct sonde_error *parse_password_fd(const char *value, void *field)
{
	struct target_flags *flags = field;
	uint64_t fd;

	/* The value is not repeated, as it may be the password. */
	if (!parse_u64(value, &fd) || fd > INT32_MAX)
		return error_new(SONDE_ERROR_USAGE, "it takes the number of a descriptor");
	flags->sudo = flags->has_password_fd = true;
	flags->password_fd = (int)fd;
	return NULL;
}

const struct flag target_flags[] = {
	{ 0, "target", "URL", FLAG_CUSTOM, 0,
	  "a device, as ssh://[USER@]HOST[:PORT], adb://[SERIAL], exec:COMMAND or fd://N; may be repeated",
	  .parse = parse_target },
	{ 0, "sudo", NULL, FLAG_ON, offsetof(struct target_flags, sudo),
	  "become root on the device, through sudo or su; sudo may ask for a password" },
	{ 0, "sudo-password-fd", "N", FLAG_CUSTOM, 0,
	  "as --sudo, with the password in the first line of this descriptor",
	  .parse = parse_password_fd },
	{ 0, "app", "PACKAGE", FLAG_STRING, offsetof(struct target_flags, app),
	  "a debuggable or profileable Android app, which is waited for if need be" },
	{ 0 },
};

struct targeted_command {
	const struct target_flags *flags;
	target_task *task;
	void *context;
	struct deploy_options deploy;
};

static struct sonde_error *run_without_agent(const struct target_flags *flags,
					     const struct target_address *target,
					     const struct deploy_options *deploy,
					     const char *output_path)
{
	if (flags->for_profileable)
		return flags->for_profileable(flags, target, deploy, output_path);
	return error_new(
		SONDE_ERROR_PERMISSION,
		"%s is not debuggable, so Android lets only its own simpleperf measure it\n"
		"'sonde record --app' uses that; other commands need a debuggable build, or --sudo",
		flags->app);
}

/* With a @listener_fd, which it takes over, this is the child of background_fork(). */
static struct sonde_error *connect_and_run(const struct targeted_command *command,
					   const struct target_address *target,
					   struct target_turn turn, int *listener_fd, int parent_fd,
					   int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	struct deploy_options deploy = command->deploy;
	enum app_access access = APP_AS_ROOT;

	deploy.notes = &notes;
	deploy.url = target->url;
	deploy.app = command->flags->app;
	if (deploy.app && !deploy.sudo)
		TRY(app_examine(target, &deploy, &access));
	if (access == APP_BY_SIMPLEPERF)
		return run_without_agent(command->flags, target, &deploy, turn.output_path);
	if (access == APP_AS_ROOT)
		deploy.app = NULL;
	TRY(target_connect(&turn.target, target, &deploy));

	struct sonde_error *error = command->task(&turn, command->context, status);

	if (!error && *listener_fd >= 0) {
		background_detach(parent_fd);
		control_master_serve(take_fd(listener_fd), turn.target.connection);
	}
	target_close(&turn.target);
	return error;
}

static struct sonde_error *run_on_device(const struct targeted_command *command,
					 const struct target_address *target,
					 struct target_turn turn, int *status)
{
	CLEANUP(closep)
	int listener_fd = command->flags->stays_connected
				  ? control_master_listen(target, command->flags->app)
				  : -1;
	int parent_fd = -1;

	if (listener_fd >= 0) {
		TRY(background_fork(&parent_fd, status));
		if (parent_fd < 0)
			return NULL;
	}
	return connect_and_run(command, target, turn, &listener_fd, parent_fd, status);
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

static bool has_earlier_namesake(const struct target_flags *flags, size_t index)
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
static void name_own_file(const struct target_flags *flags, size_t index, const char *path,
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

static struct sonde_error *run_on_one_of_several(const struct targeted_command *command,
						 size_t index, struct target_turn turn, int *status)
{
	const struct target_address *target = &command->flags->targets.items[index];
	CLEANUP(buffer_free) struct buffer path = { 0 };

	console_set_subject(target->url);
	if (names_a_file(turn.output_path)) {
		name_own_file(command->flags, index, turn.output_path, &path);
		TRY(buffer_check(&path));
		turn.output_path = buffer_string(&path);
	}
	return run_on_device(command, target, turn, status);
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

static struct sonde_error *run_on_several(const struct targeted_command *command,
					  struct target_turn turn, int *status)
{
	CLEANUP(vec_free) int_vec children = { 0 };
	sigset_t signals = workload_stop_signals(), before;
	struct sonde_error *error = NULL;

	/*
	 * It stays open to the end, when the kernel gives up the lock of a child that has printed.
	 */
	turn.turn_fd = memfd_create("turn", MFD_CLOEXEC);
	if (turn.turn_fd < 0)
		return error_os(errno, "cannot make a lock");
	turn.target.is_one_of_several = true;
	TRY(vec_reserve(&children, command->flags->targets.count));
	signal(SIGCHLD, SIG_DFL);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, DUMP_SIGNAL);
	sigprocmask(SIG_BLOCK, &signals, &before);
	while (!error && children.count < command->flags->targets.count) {
		pid_t pid = fork();

		if (pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGTERM);
			sigprocmask(SIG_SETMASK, &before, NULL);
			return run_on_one_of_several(command, children.count, turn, status);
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

struct sonde_error *targets_run(const struct target_flags *flags, const char *output_path,
				target_task *task, void *context, int *status)
{
	const char *silence = getenv("SONDE_REMOTE_TIMEOUT"), *folder = getenv("SONDE_REMOTE_DIR");
	CLEANUP(buffer_free) struct buffer password = { 0 };
	struct target_turn turn = { { scope_flags_machine() },
				    .output_path = output_path,
				    .turn_fd = -1 };
	struct targeted_command command = { flags,
					    task,
					    context,
					    { flags->sudo, folder && *folder ? folder : NULL,
					      DEFAULT_SILENCE_NS } };

	if (!flags->targets.count && flags->sudo)
		return error_new(SONDE_ERROR_USAGE,
				 "--sudo needs --target\non this machine, run sonde under sudo");
	if (!flags->targets.count && flags->app)
		return error_new(SONDE_ERROR_USAGE,
				 "--app needs --target, such as --target adb://");
	if (flags->app)
		TRY(app_check_package(flags->app));
	if (!flags->targets.count)
		return task(&turn, context, status);
	if (silence && *silence &&
	    !parse_duration(silence, NS_PER_SECOND, &command.deploy.silence_ns))
		return error_new(
			SONDE_ERROR_USAGE,
			"SONDE_REMOTE_TIMEOUT is '%s', and not a duration such as 20 or 5m",
			silence);
	if (flags->has_password_fd) {
		TRY(password_read(flags->password_fd, &password));
		command.deploy.password = buffer_string(&password);
	} else if (flags->sudo && password_can_prompt()) {
		command.deploy.prompt = password_prompt;
	}
	return flags->targets.count == 1
		       ? run_on_device(&command, &flags->targets.items[0], turn, status)
		       : run_on_several(&command, turn, status);
}

struct sonde_error *turn_await(const struct target_turn *turn, FILE *heading)
{
	if (!turn->target.is_one_of_several || names_a_file(turn->output_path))
		return NULL;
	if (lockf(turn->turn_fd, F_LOCK, 0) < 0)
		return error_os(errno, "cannot wait for the other devices' output");
	if (heading) {
		fputs("\n== ", heading);
		text_write(heading, turn->target.url);
		fputs(" ==\n", heading);
	}
	return NULL;
}

struct sonde_error *turn_begin_results(const struct target_turn *turn, FILE *heading)
{
	if (turn->target.connection)
		TRY(connection_check(turn->target.connection));
	return turn_await(turn, heading);
}

void turn_end_results(const struct target_turn *turn)
{
	if (turn->target.is_one_of_several)
		TEMP_FAILURE_RETRY(lockf(turn->turn_fd, F_ULOCK, 0));
}
