#include "exporter/cpu_profile.h"

#include <errno.h>

#include "base/clock.h"
#include "base/temporary.h"
#include "capture/sampling.h"
#include "event/parse.h"
#include "exporter/hierarchy.h"
#include "output/report.h"
#include "record/local.h"
#include "record/recorder.h"

enum {
	/* Low enough to leave on, and out of step with timers. */
	FREQUENCY_HZ = 99
};

static struct sonde_error *choose_scope(const struct cpu_profile_request *request,
					struct scope *scope)
{
	scope->all_cpus = !request->folder;
	if (!request->folder)
		return NULL;
	if (!request->by_processes)
		return vec_push(&scope->cgroups, request->folder);
	TRY(cgroup_list_members(request->folder, CGROUP_PROCESSES, &scope->pids));
	return scope->pids.count ? NULL : error_new(SONDE_ERROR_NOT_FOUND, "the cgroup is empty");
}

static struct sonde_error *record(const struct cpu_profile_request *request,
				  const struct machine *machine, struct notes *notes)
{
	CLEANUP(scope_free) struct scope scope = { 0 };
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(store_closep) struct store *store = NULL;
	CLEANUP(local_source_close) struct local_source local = { 0 };
	struct recorder_options recorder = { .path = "-", .flatten_stacks = true, .notes = notes };
	struct recorder_summary summary;

	TRY(choose_scope(request, &scope));
	TRY(event_list_parse(&events, machine, "cpu-clock"));
	events.events.items[0].attr.exclude_idle = true;
	TRY(sampling_configure(&events, &(struct sampling_options){ .frequency_hz = FREQUENCY_HZ },
			       &scope, machine, notes));
	notes_demote(notes, store_open(NULL, 0, &store));
	recorder.store = store;
	TRY(recorder_new_id(&recorder.recording_id));

	struct local_options options = { .capture = { .events = &events,
						      .scope = &scope,
						      .machine = machine,
						      .duration_ns = request->duration_ns,
						      .trim_stacks = true,
						      .notes = notes } };
	TRY(local_source_open(&local, &options));
	return recorder_run(&local.source, &recorder, &summary);
}

struct sonde_error *cpu_profile_take(const struct cpu_profile_request *request,
				     const struct machine *machine, FILE *pprof)
{
	/* The recording has no name, so nothing is left behind however this process ends. */
	CLEANUP(closep) int fd = -1;
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct profile_options needs = { .jobs = 1,
					 .detail = PROFILE_LINES,
					 .inline_frames = true };
	struct report report = { .profile = &profile,
				 .events = { (uint32_t[]){ 0 }, 1 },
				 .start_wall_ns = clock_read_ns(CLOCK_REALTIME),
				 .duration_ns = request->duration_ns };

	TRY(temporary_open(&fd));
	if (dup2(fd, STDIN_FILENO) < 0 || dup2(fd, STDOUT_FILENO) < 0)
		return error_os(errno, "cannot redirect the recording");
	TRY(record(request, machine, &notes));
	lseek(STDIN_FILENO, 0, SEEK_SET);
	TRY(recording_open(&(struct recording_options){ .path = "-", .notes = &notes },
			   &recording));
	TRY(profile_build(recording, &needs, &profile));
	return report_write_pprof(pprof, &report);
}
