#include "os/search/app_watch.h"

#include <errno.h>

#include "base/text.h"
#include "os/process.h"
#include "os/search/apps.h"

enum {
	INIT_PID = 1,
	/* IDs that are reused meanwhile could make a circle. */
	MAX_ANCESTORS = 64,
};

struct sonde_error *app_watch_begin(struct app_watch *watch, const struct machine *machine,
				    const char *package, const int_vec *measured_pids)
{
	*watch = (struct app_watch){ machine, package, .has_measured_any = measured_pids->count };
	vec_for_each (pid, measured_pids)
		TRY(watched_map_set(&watch->processes, *pid, (struct watched_process){ true }));
	return NULL;
}

void app_watch_free(struct app_watch *watch)
{
	watched_map_free(&watch->processes);
}

/* The zygote outlives its children, so an orphan with the app's name was forked by the app. */
static bool has_inherited_events(const struct app_watch *watch, pid_t pid)
{
	struct process_stat stat;

	for (int depth = 0; depth < MAX_ANCESTORS && process_stat_read(pid, &stat); depth++) {
		const struct watched_process *parent =
			watched_map_find(&watch->processes, stat.parent);

		if (parent && parent->is_measured)
			return true;
		if (stat.parent == INIT_PID)
			return depth == 0 && watch->has_measured_any;
		pid = stat.parent;
	}
	return false;
}

/* What a child of the zygote is called until it becomes an app, which in a pool may take hours. */
static bool is_placeholder(const char *name)
{
	return text_starts_with(name, "zygote") || text_starts_with(name, "usap") ||
	       equal_string(name, "<pre-initialized>");
}

/* Reading every name at each look would load a phone, so other processes are asked ever less. */
static struct sonde_error *examine(const struct app_watch *watch, pid_t pid,
				   struct watched_process *process, uint64_t now_ns, int_vec *pids)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	process_read_file(pid, "cmdline", &words);

	const char *name = buffer_string(&words);

	process->is_measured = apps_includes(watch->machine, watch->package, pid, name);
	process->due_ns = now_ns + (is_placeholder(name) ? 0 : now_ns - process->seen_ns);
	return process->is_measured && !has_inherited_events(watch, pid) ? vec_push(pids, pid)
									 : NULL;
}

struct sonde_error *app_watch_look(struct app_watch *watch, int_vec *pids)
{
	CLEANUP(watched_map_free) struct watched_map present = { 0 };
	uint64_t now_ns = clock_monotonic_ns();

	if (!watch->package || now_ns < watch->due_ns)
		return NULL;
	watch->due_ns = now_ns + APP_LOOK_NS;

	CLEANUP(closedirp) DIR *folder = opendir("/proc");

	if (!folder)
		return error_os(errno, "cannot list the processes in /proc");
	for (pid_t pid; (pid = process_next_in(folder)) >= 0;) {
		const struct watched_process *known = watched_map_find(&watch->processes, pid);
		struct watched_process process =
			known ? *known : (struct watched_process){ .seen_ns = now_ns };

		if (!process.is_measured && process.due_ns <= now_ns)
			TRY(examine(watch, pid, &process, now_ns, pids));
		TRY(watched_map_set(&present, pid, process));
	}
	watch->has_measured_any |= pids->count > 0;
	watched_map_free(&watch->processes);
	watch->processes = TAKE(present);
	return NULL;
}

void app_watch_tell(const struct app_watch *watch, struct sonde_error *failure, struct notes *notes)
{
	if (failure)
		notes_demote(notes,
			     error_wrap(failure, "a process of %s started too late to be measured",
					watch->package));
	else
		notes_warn(notes,
			   "a process of %s started meanwhile, and its first moments are missing",
			   watch->package);
}
