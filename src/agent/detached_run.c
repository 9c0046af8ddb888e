/* The process of a detached run. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/control.h"
#include "agent/detached.h"
#include "agent/family.h"
#include "agent/measurement.h"
#include "base/clock.h"
#include "base/file.h"
#include "protocol/frame.h"

/* By files_identity(). */
DEFINE_MAP(mapping_map, uint64_t, struct mmap_record, hash_u64, equal_u64)

struct runner {
	int folder_fd;
	int gate_fd;
	struct run_state state;
	struct window window;
	struct control control;
	struct measurement_run run;
	struct mapping_map mappings;
	struct arena paths;
};

static struct sonde_error *load_measurement(struct runner *runner, const char *folder)
{
	CLEANUP(frame_decoder_free) struct frame_decoder decoder = { 0 };
	CLEANUP(wire_free) struct wire entry = { 0 };
	const char *path = arena_printf(&runner->paths, "%s/" RUN_JOURNAL, folder);
	struct link_frame frame = { 0 };
	bool is_whole;

	TRY(path ? file_read(path, SIZE_MAX, &decoder.input) : error_no_memory());
	TRY(frame_decoder_next(&decoder, &frame, &is_whole));
	wire_begin_reading(&entry, &frame.payload);
	wire_measurement(&entry, &runner->run.measurement);
	TRY(wire_check(&entry));
	TRY(run_folder_write(runner->folder_fd, RUN_JOURNAL, &runner->run.journal_fd));
	lseek(runner->run.journal_fd, 0, SEEK_END);
	return NULL;
}

static void announce_start(void *context)
{
	struct runner *runner = context;

	if (runner->state.begun_ns)
		return;
	runner->state.begun_ns = clock_read_ns(CLOCK_BOOTTIME);
	error_discard(run_state_save(runner->folder_fd, &runner->state));
	closep(&runner->gate_fd);
}

static struct sonde_error *remember_mapping(void *context, const struct mmap_record *mapping)
{
	struct runner *runner = context;
	struct mapping_map_entry *entry;
	bool added;

	TRY(mapping_map_insert(&runner->mappings, files_identity(mapping), &entry, &added));
	if (!added)
		return NULL;
	entry->value = *mapping;
	entry->value.path = arena_strdup(&runner->paths, mapping->path);
	return entry->value.path ? NULL : error_no_memory();
}

static struct sonde_error *copy_content(int from_fd, int to_fd)
{
	char chunk[1 << 16];
	size_t size_bytes;

	do {
		TRY(fd_read_fully(from_fd, chunk, sizeof(chunk), &size_bytes, "a file"));
		TRY(fd_write_fully(to_fd, chunk, size_bytes, "its copy"));
	} while (size_bytes);
	return NULL;
}

/* Half a copy is worse than none. */
static void save_copy(const struct runner *runner, const char *name, int fd)
{
	CLEANUP(closep) int copy_fd = -1;

	if (error_discard(run_folder_write(runner->folder_fd, name, &copy_fd)) || fd < 0)
		return;
	if (error_discard(copy_content(fd, copy_fd)))
		unlinkat(runner->folder_fd, name, 0);
}

/* The capture holds files that were deleted or are in a container, but only while it lives. */
static void save_if_out_of_reach(const struct runner *runner, const struct mmap_record *mapping)
{
	CLEANUP(closep) int original_fd = run_open_original(mapping);
	CLEANUP(closep) int fd = -1;
	char name[RUN_COPY_NAME_BYTES];

	error_discard(capture_fetch(runner->run.recording.capture,
				    &(struct file_request){ FILE_MAPPED, *mapping }, &fd));
	if ((fd < 0) != (original_fd < 0))
		save_copy(runner, run_copy_name(mapping, name), fd);
}

/* A run that is root's in a user's folder was started with --sudo. */
static void save_kernel_symbols_if_raised(const struct runner *runner)
{
	CLEANUP(closep) int fd = -1;
	struct stat home;

	if (fstatat(runner->folder_fd, "../..", &home, 0) == 0 && home.st_uid != geteuid() &&
	    !error_discard(capture_fetch(runner->run.recording.capture,
					 &(struct file_request){ FILE_KERNEL_SYMBOLS }, &fd)))
		save_copy(runner, RUN_KERNEL_SYMBOLS, fd);
}

static struct sonde_error *perform(struct runner *runner, const char *folder, bool is_paused)
{
	TRY(load_measurement(runner, folder));
	TRY(window_init(&runner->window, &runner->run.measurement, is_paused));
	if (!runner->window.obstacle)
		runner->run.window = &runner->window;
	runner->control = (struct control){ runner->folder_fd, &runner->window };
	TRY(control_serve(&runner->control));
	return measurement_conclude(&runner->run, measurement_perform(&runner->run));
}

struct sonde_error *detached_run(const char *folder, bool is_paused)
{
	static struct runner runner = {
		.gate_fd = DETACHED_GATE_FD,
		.run = { .on_begun = announce_start,
			 .on_mapping = remember_mapping,
			 .context = &runner },
	};
	struct run_state *state = &runner.state;

	fcntl(runner.gate_fd, F_SETFD, FD_CLOEXEC);
	runner.folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	TRY(family_found());
	TRY(run_state_load(runner.folder_fd, state));
	CLEANUP(sonde_error_freep) struct sonde_error *error = perform(&runner, folder, is_paused);

	state->ended_ns = clock_read_ns(CLOCK_BOOTTIME);
	state->exit_status = runner.run.exit_status;
	if (error) {
		state->error_code = sonde_error_code(error);
		snprintf(state->error_message, sizeof(state->error_message), "%s",
			 sonde_error_message(error));
	} else if (runner.run.recording.capture) {
		map_for_each (entry, &runner.mappings)
			save_if_out_of_reach(&runner, &entry->value);
		save_kernel_symbols_if_raised(&runner);
	}
	error_discard(run_state_save(runner.folder_fd, state));
	if (error)
		measurement_abandon(&runner.run);
	return NULL;
}
