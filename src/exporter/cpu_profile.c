#include "exporter/cpu_profile.h"

#include "base/clock.h"
#include "base/temporary.h"
#include "collect/policy.h"
#include "exporter/hierarchy.h"
#include "record/session.h"
#include "views/report/output/writers.h"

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
				  const struct machine *machine, int fd, struct notes *notes)
{
	static const char *clock[] = { "cpu-clock" };
	struct event_wishes wishes = { { clock, 1 }, .sampling.frequency_hz = FREQUENCY_HZ };
	struct target target = { *machine };
	CLEANUP(plan_free) struct plan plan = { .duration_ns = request->duration_ns };
	CLEANUP(session_close) struct session session = { 0 };

	TRY(choose_scope(request, &plan.scope));
	TRY(policy_for_profile(&plan, &wishes, machine, notes));
	plan.events.events.items[0].attr.exclude_idle = true;
	TRY(session_open(&session,
			 &(struct session_options){ &plan, &target, { .fd = fd }, notes }));
	return session_run(&session);
}

struct sonde_error *cpu_profile_take(const struct cpu_profile_request *request,
				     const struct machine *machine, FILE *pprof)
{
	/* The recording has no name, so nothing is left behind however this process ends. */
	CLEANUP(closep) int fd = -1;
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct sample_options needs = { .jobs = 1, .detail = DETAIL_LINES, .inline_frames = true };
	struct report report = { .profile = &profile,
				 .events = { (uint32_t[]){ 0 }, 1 },
				 .start_wall_ns = clock_read_ns(CLOCK_REALTIME),
				 .duration_ns = request->duration_ns };

	TRY(temporary_open(&fd));
	TRY(record(request, machine, fd, &notes));
	TRY(recording_open(&(struct recording_options){ TEMPORARY_NAME, fd, .notes = &notes },
			   &recording));
	TRY(profile_build(recording, &needs, &profile));
	return report_write_pprof(pprof, &report);
}
