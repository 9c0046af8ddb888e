#include "agent/detached.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/control.h"
#include "base/clock.h"
#include "base/file.h"
#include "event/machine_local.h"
#include "protocol/frame.h"

/* Where a run is until it has begun. No label starts with a dot. */
#define STARTING ".starting"

enum {
	/* As with a second Ctrl-C, a further request kills a command that ignored the first. */
	LEAVING_MS = 1000,
	STOP_AGAIN_MS = 10000
};

/* The folder of all runs, and one run in it. */
struct address {
	char runs[PATH_MAX];
	char run[PATH_MAX + NAME_MAX + 2];
};

static struct address address_of(const struct detached_site *site, const char *name)
{
	struct address address;

	snprintf(address.runs, sizeof(address.runs), "%s/runs", site->folder);
	snprintf(address.run, sizeof(address.run), "%s/%s", address.runs, name);
	return address;
}

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
}

static struct sonde_error *make_folder(const char *path, int *fd)
{
	if (mkdir(path, ACCESSPERMS) < 0 && errno != EEXIST)
		return error_os(errno, "cannot create %s", path);
	*fd = open_folder(path);
	if (*fd < 0)
		return error_os(errno, "cannot open %s", path);
	fchmod(*fd, ACCESSPERMS);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

static struct sonde_error *remove_folder(const char *path)
{
	if (nftw(path, remove_entry, 1, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
		return error_os(errno, "cannot remove %s", path);
	return NULL;
}

/* Whoever adds or removes a run holds this. */
static struct sonde_error *lock_runs(const struct address *address, int *fd)
{
	TRY(make_folder(address->runs, fd));
	if (TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX)) < 0)
		return error_os(errno, "cannot lock %s", address->runs);
	return NULL;
}

static struct sonde_error *find_run(const struct detached_site *site, const char *label, int *fd)
{
	TRY(detached_check_label(label));
	*fd = open_folder(address_of(site, label).run);
	if (*fd < 0 && errno == ENOENT)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "no run has the label '%s'\n'sonde remote status' lists them",
				 label);
	return *fd < 0 ? error_os(errno, "cannot open the run '%s'", label) : NULL;
}

static bool is_alive(int folder_fd)
{
	CLEANUP(closep) int fd = control_connect(folder_fd);

	return fd >= 0;
}

/* The result's failure may point into @stored. */
static struct detached_state describe(int folder_fd, const char *label, struct run_state *stored)
{
	/* In this order, a run that ends meanwhile is not taken for one that was killed. */
	bool lives = is_alive(folder_fd);
	CLEANUP(sonde_error_freep) struct sonde_error *error = run_state_load(folder_fd, stored);
	struct detached_state state = { label, .phase = DETACHED_FAILED,
					.failure = stored->error_message };

	if (error) {
		snprintf(stored->error_message, sizeof(stored->error_message), "%s",
			 sonde_error_message(error));
		return state;
	}
	state.kind = stored->kind;
	if (stored->ended_ns) {
		state.phase = stored->error_code ? DETACHED_FAILED : DETACHED_FINISHED;
		state.elapsed_ns = stored->ended_ns - stored->begun_ns;
		state.exit_status = stored->exit_status;
	} else if (lives) {
		state.phase = DETACHED_RUNNING;
		state.elapsed_ns = clock_read_ns(CLOCK_BOOTTIME) - stored->begun_ns;
	} else {
		state.failure = stored->boot_id == run_boot_id() ? "its process was killed"
								 : "the device was restarted";
	}
	return state;
}

/* The process of a run that has failed stays for as long as its command runs on. */
static bool ends_soon(int folder_fd)
{
	CLEANUP(closep) int fd = control_connect(folder_fd);

	return fd < 0 || poll(&(struct pollfd){ fd }, 1, LEAVING_MS) > 0;
}

static struct sonde_error *require_ended(int folder_fd, const char *label)
{
	struct run_state stored;
	enum detached_phase phase = describe(folder_fd, label, &stored).phase;

	if (phase == DETACHED_FINISHED || (phase == DETACHED_FAILED && ends_soon(folder_fd)))
		return NULL;
	return error_new(SONDE_ERROR_OTHER,
			 "the run '%s' is still going\nend it with 'sonde remote stop' first",
			 label);
}

static struct sonde_error *fill_folder(int folder_fd, struct measurement *measurement)
{
	struct run_state state = { RUN_VERSION, run_boot_id(), .kind = measurement->kind };
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	CLEANUP(wire_free) struct wire entry = { 0 };
	CLEANUP(closep) int fd = -1;

	TRY(run_state_save(folder_fd, &state));
	wire_measurement(&entry, measurement);
	TRY(frame_encode(&bytes, (struct frame_label){ LANE_JOURNAL, ENTRY_MEASUREMENT },
			 &entry.bytes, false));
	TRY(run_folder_write(folder_fd, RUN_JOURNAL, &fd));
	return fd_write_fully(fd, bytes.bytes.items, bytes.bytes.count, "the run's data");
}

static struct sonde_error *spawn(const char *program, const char *folder, int folder_fd,
				 int gate_fd, bool is_paused)
{
	char *const argv[] = { (char *)program, "run", (char *)folder, is_paused ? "paused" : NULL,
			       NULL };
	CLEANUP(closep) int stdout_fd = -1;
	CLEANUP(closep) int stderr_fd = -1;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	TRY(run_folder_write(folder_fd, RUN_STDOUT, &stdout_fd));
	TRY(run_folder_write(folder_fd, RUN_STDERR, &stderr_fd));
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	int errnum = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ?:
		     posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO) ?:
		     posix_spawn_file_actions_adddup2(&actions, stderr_fd, STDERR_FILENO) ?:
		     posix_spawn_file_actions_adddup2(&actions, gate_fd, DETACHED_GATE_FD) ?:
		     posix_spawn(NULL, program, &actions, &attributes, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return errnum ? error_os(errnum, "cannot start %s", program) : NULL;
}

static struct sonde_error *launch(const char *program, const char *folder, bool is_paused,
				  struct measurement *measurement)
{
	CLEANUP(closep) int folder_fd = -1;
	struct run_state state;
	int ends[2];
	char nothing;

	TRY(make_folder(folder, &folder_fd));
	TRY(fill_folder(folder_fd, measurement));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");
	CLEANUP(closep) int gate_fd = ends[0];
	struct sonde_error *error = spawn(program, folder, folder_fd, ends[1], is_paused);

	close(ends[1]);
	TRY(error);
	TEMP_FAILURE_RETRY(read(gate_fd, &nothing, 1));
	TRY(run_state_load(folder_fd, &state));
	if (state.begun_ns)
		return NULL;
	if (state.error_code)
		return error_new(state.error_code, "%s", state.error_message);
	return error_new(SONDE_ERROR_OTHER, "the run's process ended before it had begun");
}

static struct sonde_error *list_labels(const struct detached_site *site, struct arena *arena,
				       string_vec *labels)
{
	struct machine machine = machine_local(NULL);

	return machine_allow_absent(
		machine_list(&machine, arena, labels, "%s", address_of(site, "").runs));
}

/* A run that is being steered. */
struct callee {
	const char *label;
	int fd;
};
typedef VEC(struct callee) callee_vec;

static void hang_up(callee_vec *callees)
{
	vec_for_each (callee, callees)
		closep(&callee->fd);
	vec_free(callees);
}

/* With @must_live, those that have ended are passed over. */
static struct sonde_error *call_runs(const struct detached_site *site, const string_vec *labels,
				     bool must_live, callee_vec *callees)
{
	TRY(vec_reserve(callees, labels->count));
	vec_for_each (label, labels) {
		CLEANUP(closep) int folder_fd = -1;
		struct sonde_error *error = find_run(site, *label, &folder_fd);

		if (error && !must_live)
			return error;

		int fd = error_discard(error) ? -1 : control_connect(folder_fd);

		if (fd >= 0 || !must_live)
			callees->items[callees->count++] = (struct callee){ *label, fd };
	}
	return callees->count ? NULL : error_new(SONDE_ERROR_NOT_FOUND, "no run is going");
}

struct sonde_error *detached_steer(const struct detached_site *site,
				   const struct steering *steering)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec all = { 0 };
	CLEANUP(hang_up) callee_vec callees = { 0 };
	struct sonde_error *first = NULL;
	enum window_state state;

	if (steering->labels.count) {
		TRY(call_runs(site, &steering->labels, false, &callees));
	} else {
		TRY(list_labels(site, &arena, &all));
		TRY(call_runs(site, &all, true, &callees));
	}
	vec_for_each (callee, &callees)
		control_send(callee->fd, steering);
	vec_for_each (callee, &callees) {
		struct sonde_error *error = control_receive(callee->fd, &state);

		if (error)
			first = error_first(first,
					    error_wrap(error, "the run '%s'", callee->label));
	}
	return first;
}

static struct sonde_error *put_in_place(const struct detached_site *site, const char *label,
					bool is_paused, struct measurement *measurement)
{
	struct address starting = address_of(site, STARTING), final = address_of(site, label);
	CLEANUP(closep) int lock_fd = -1;

	TRY(detached_check_label(label));
	TRY(lock_runs(&final, &lock_fd));
	CLEANUP(closep) int old_fd = open_folder(final.run);

	if (old_fd >= 0)
		TRY(require_ended(old_fd, label));
	TRY(remove_folder(starting.run));
	struct sonde_error *error = launch(site->program, starting.run, is_paused, measurement);

	if (error)
		return error_first(error, remove_folder(starting.run));
	TRY(remove_folder(final.run));
	return rename(starting.run, final.run) < 0 ? error_os(errno, "cannot create %s", final.run)
						   : NULL;
}

struct sonde_error *detached_start(const struct detached_site *site, const char *label,
				   bool is_paused, struct measurement *measurement)
{
	/* Runs that a long session has started are this process's children. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	TRY(put_in_place(site, label, is_paused, measurement));
	/* One that refuses has been open from the start, or has ended. */
	error_discard(detached_steer(site, &(struct steering){ STEER_OPEN, { &label, 1 } }));
	return NULL;
}

struct sonde_error *detached_stop(const struct detached_site *site, const char *label)
{
	CLEANUP(closep) int folder_fd = -1;
	struct run_state stored;

	TRY(find_run(site, label, &folder_fd));
	CLEANUP(closep) int control_fd = control_connect(folder_fd);

	while (control_interrupt(control_fd))
		poll(&(struct pollfd){ control_fd }, 1, STOP_AGAIN_MS);

	struct detached_state state = describe(folder_fd, label, &stored);
	if (state.phase == DETACHED_FINISHED)
		return NULL;
	return error_new(SONDE_ERROR_OTHER, "the run '%s' failed: %s", label, state.failure);
}

struct sonde_error *detached_remove(const struct detached_site *site, const char *label)
{
	struct address address = address_of(site, label);
	CLEANUP(closep) int lock_fd = -1;
	CLEANUP(closep) int folder_fd = -1;

	TRY(lock_runs(&address, &lock_fd));
	TRY(find_run(site, label, &folder_fd));
	TRY(require_ended(folder_fd, label));
	return remove_folder(address.run);
}

static bool is_paused_now(int folder_fd)
{
	CLEANUP(closep) int fd = control_connect(folder_fd);
	enum window_state state = WINDOW_OPEN;

	control_send(fd, &(struct steering){ STEER_ASK });
	return !error_discard(control_receive(fd, &state)) && state == WINDOW_PAUSED;
}

struct sonde_error *detached_list(const struct detached_site *site, struct wire *reply)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec labels = { 0 };
	CLEANUP(vec_free) detached_state_vec states = { 0 };

	TRY(list_labels(site, &arena, &labels));
	vec_for_each (label, &labels) {
		struct run_state *stored = arena_alloc(&arena, sizeof(*stored));
		CLEANUP(closep) int folder_fd = -1;

		if (!stored)
			return error_no_memory();
		if (error_discard(find_run(site, *label, &folder_fd)))
			continue;

		struct detached_state state = describe(folder_fd, *label, stored);

		state.is_paused = state.phase == DETACHED_RUNNING && is_paused_now(folder_fd);
		TRY(vec_push(&states, state));
	}
	wire_detached_states(reply, &states);
	return NULL;
}

struct sonde_error *detached_open(const struct detached_site *site, const char *label,
				  int *folder_fd, struct wire *reply)
{
	struct run_state stored;

	TRY(find_run(site, label, folder_fd));
	TRY(require_ended(*folder_fd, label));
	TRY_WRAP(run_state_load(*folder_fd, &stored), "cannot fetch the run '%s'", label);
	struct detached_state state = describe(*folder_fd, label, &stored);

	wire_string(reply, &state.failure);
	return NULL;
}

/* With no build ID, only its time tells that a file was not rewritten after the run. */
static bool is_as_it_ran(int folder_fd, int fd, const struct mmap_record *mapping)
{
	struct stat file, state;

	return mapping->build_id.size ||
	       (fstat(fd, &file) == 0 && fstatat(folder_fd, RUN_STATE, &state, 0) == 0 &&
		clock_timespec_ns(file.st_mtim) <= clock_timespec_ns(state.st_mtim));
}

static struct sonde_error *open_mapped(int folder_fd, const struct mmap_record *mapping,
				       int *result)
{
	char name[RUN_COPY_NAME_BYTES];
	CLEANUP(closep) int fd = -1;
	struct stat copy;
	bool is_sound;

	if (error_discard(run_folder_read(folder_fd, run_copy_name(mapping, name), &fd))) {
		fd = run_open_original(mapping);
		is_sound = fd >= 0 && is_as_it_ran(folder_fd, fd, mapping);
	} else {
		is_sound = fstat(fd, &copy) == 0 && copy.st_size;
	}
	if (!is_sound)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "it was deleted or replaced, or may not be read");
	*result = take_fd(&fd);
	return NULL;
}

struct sonde_error *detached_open_file(int folder_fd, const struct file_request *request, int *fd)
{
	struct run_state state;

	if (request->kind == FILE_MAPPED)
		return open_mapped(folder_fd, &request->mapping, fd);
	TRY(run_state_load(folder_fd, &state));
	if (request->kind == FILE_KERNEL_SYMBOLS &&
	    !error_discard(run_folder_read(folder_fd, RUN_KERNEL_SYMBOLS, fd)))
		return NULL;
	if (request->kind != FILE_VDSO && state.boot_id != run_boot_id())
		return error_new(SONDE_ERROR_NOT_FOUND, "the device was restarted after the run");
	return files_fetch(NULL, request, fd);
}
