#include "event/doctor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "event/parse.h"
#include "event/pmu.h"
#include "event/tracepoint.h"
#include "os/cgroup.h"

const char *const check_status_names[] = { "ok", "limited", "blocked", "absent" };

/* The kernel's own defaults, and enough for a recording at its default rate. */
enum {
	USUAL_RING_KB = 516,
	USUAL_STACK_FRAMES = 127,
	USUAL_SAMPLE_HZ = 4000,
	/* Enough to attach four events to this many threads. */
	FILES_FOR_EACH_CPU = 4 * 64,
	KALLSYMS_SAMPLE_BYTES = 1 << 16,
};

struct exam {
	const struct machine *machine;
	const struct rights *rights;
	struct pmu_table pmus;
	struct cpu_set online;
	struct arena *arena;
	struct check *check;
};

PRINTF_LIKE(4, 5)
static struct sonde_error *conclude(struct exam *exam, enum check_status status, const char *fix,
				    const char *format, ...)
{
	CLEANUP(freep) char *detail = NULL;
	struct check *check = exam->check;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&detail, format, arguments) < 0)
		detail = NULL;
	va_end(arguments);
	check->status = status;
	check->detail = detail ? arena_strdup(exam->arena, detail) : NULL;
	check->fix = fix ? arena_strdup(exam->arena, fix) : NULL;
	return check->detail && (check->fix || !fix) ? NULL : error_no_memory();
}

/* Consumes @error, whose second line, if it has one, is a command. */
static struct sonde_error *conclude_blocked_by(struct exam *exam, struct sonde_error *error)
{
	CLEANUP(sonde_error_freep) struct sonde_error *owned = error;
	const char *message = sonde_error_message(error), *end = strchrnul(message, '\n');

	return conclude(exam, CHECK_BLOCKED, *end ? end + 1 : NULL, "%.*s", (int)(end - message),
			message);
}

static bool has_file(const struct exam *exam, const char *path)
{
	CLEANUP(buffer_free) struct buffer start = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = exam->machine->read(exam->machine, path, 0, &start);

	return !error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND;
}

static const struct pmu *find_pmu(const struct exam *exam, const char *prefix)
{
	vec_for_each (pmu, &exam->pmus.pmus)
		if (text_starts_with(pmu->name, prefix))
			return pmu;
	return NULL;
}

/* Tries the event on every core type, and yields the first refusal. */
static struct sonde_error *try_event(const struct exam *exam, const char *name,
				     uint64_t sample_type, int *errnum)
{
	CLEANUP(event_list_free) struct event_list list = { 0 };

	*errnum = 0;
	TRY(event_list_parse(&list, exam->machine, name));
	vec_for_each (event, &list.events) {
		event->attr.sample_type = sample_type;
		if (sample_type & PERF_SAMPLE_BRANCH_STACK)
			event->attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
		if (!*errnum)
			TRY(machine_probe(exam->machine, event->attr, errnum));
	}
	return NULL;
}

static bool is_forbidden(int errnum)
{
	return errnum == EACCES || errnum == EPERM || errnum == ENOSYS;
}

static struct sonde_error *conclude_refused(struct exam *exam, enum paranoid_level level,
					    int errnum)
{
	const struct rights *rights = exam->rights;

	if (errnum == ENOSYS && !rights->has_paranoid)
		return conclude(exam, CHECK_ABSENT, NULL,
				"the kernel was built without CONFIG_PERF_EVENTS");
	if (errnum != EACCES && is_forbidden(errnum) && rights->has_seccomp_filter)
		return conclude(exam, CHECK_BLOCKED, "docker run --cap-add PERFMON IMAGE",
				"a seccomp filter blocks perf_event_open, as in most containers; "
				"Podman's is lifted by --security-opt seccomp=unconfined");
	if (is_forbidden(errnum) && !rights_allow(rights, level))
		return conclude(exam, CHECK_BLOCKED, rights_paranoid_command(rights, level),
				"kernel.perf_event_paranoid is %" PRId64 "%s, and this needs %d",
				rights->paranoid,
				rights->identity.is_android ? " (security.perf_harden)" : "",
				level);
	return conclude_blocked_by(exam,
				   error_os(errnum, "the kernel or a security module refuses"));
}

static struct sonde_error *check_level(struct exam *exam, const char *event,
				       enum paranoid_level level, const char *ability)
{
	int errnum;

	TRY(try_event(exam, event, 0, &errnum));
	return errnum ? conclude_refused(exam, level, errnum)
		      : conclude(exam, CHECK_OK, NULL, "%s", ability);
}

static struct sonde_error *check_user_space(struct exam *exam)
{
	return check_level(exam, "cpu-clock:u", PARANOID_USER, "can be counted and sampled");
}

static struct sonde_error *check_kernel(struct exam *exam)
{
	return check_level(exam, "cpu-clock", PARANOID_KERNEL, "is included in the results");
}

static struct sonde_error *check_system_wide(struct exam *exam)
{
	if (!rights_allow(exam->rights, PARANOID_ALL_CPUS))
		return conclude_refused(exam, PARANOID_ALL_CPUS, EACCES);
	return check_level(exam, "cpu-clock", PARANOID_ALL_CPUS, "-a and -C are allowed");
}

static struct sonde_error *check_pmu(struct exam *exam)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	enum paranoid_level level = PARANOID_USER;
	int counting, sampling;

	TRY(try_event(exam, "cycles:u", 0, &counting));
	TRY(try_event(exam, "cycles/period=1000000/u", 0, &sampling));
	/* Some PMUs cannot leave the kernel out. */
	if (counting == EOPNOTSUPP || counting == EINVAL) {
		level = PARANOID_KERNEL;
		TRY(try_event(exam, "cycles", 0, &counting));
		TRY(try_event(exam, "cycles/period=1000000/", 0, &sampling));
	}
	if (is_forbidden(counting) && exam->pmus.core_count)
		return conclude_refused(exam, level, counting);
	if (counting)
		return conclude(
			exam, CHECK_ABSENT, NULL,
			"no PMU, as in most virtual machines; cpu-clock stands in for cycles");
	vec_for_each (pmu, &exam->pmus.pmus) {
		if (!pmu->is_core)
			continue;
		buffer_printf(&names, "%s%s on CPUs ", names.bytes.count ? "; " : ": ", pmu->name);
		cpu_set_format(cpu_set_count(&pmu->cpus) ? &pmu->cpus : &exam->online, &names);
	}
	if (sampling)
		return conclude(exam, CHECK_LIMITED, NULL, "count, but cannot sample%s",
				buffer_string(&names));
	if (machine_kernel_setting(exam->machine, "nmi_watchdog", 0) > 0)
		return conclude(exam, CHECK_LIMITED, "sudo sysctl kernel.nmi_watchdog=0",
				"work, but the NMI watchdog holds one%s", buffer_string(&names));
	return conclude(exam, CHECK_OK, NULL, "count and sample%s", buffer_string(&names));
}

/* With a hypervisor's clock for its scheduler, the kernel offers programs no clock of its own. */
static bool has_guest_clock(const struct exam *exam)
{
	CLEANUP(buffer_free) struct buffer sources = { 0 };

	error_discard(
		machine_read(exam->machine, &sources,
			     "/sys/devices/system/clocksource/clocksource0/available_clocksource"));
	return strstr(buffer_string(&sources), "kvm-clock") ||
	       strstr(buffer_string(&sources), "xen") ||
	       strstr(buffer_string(&sources), "hyperv_clocksource_tsc_page");
}

static struct sonde_error *check_register_reads(struct exam *exam)
{
	int64_t allowed = machine_kernel_setting(exam->machine, "perf_user_access", -1);
	char fix[256] = "sudo sysctl kernel.perf_user_access=1";

	vec_for_each (pmu, &exam->pmus.pmus)
		if (pmu->is_core &&
		    !error_discard(machine_read_integer(exam->machine, &allowed,
							PMU_FOLDER "/%s/rdpmc", pmu->name)))
			snprintf(fix, sizeof(fix), "echo 1 | sudo tee " PMU_FOLDER "/%s/rdpmc",
				 pmu->name);
	if (allowed < 0 || !exam->pmus.core_count)
		return conclude(exam, CHECK_ABSENT, NULL,
				"the library reads counters with read(2)");
	if (pmu_table_is_hybrid(&exam->pmus))
		return conclude(exam, CHECK_ABSENT, NULL,
				"with several core types, the library uses read(2)");
	if (has_guest_clock(exam))
		return conclude(
			exam, CHECK_ABSENT, NULL,
			"in this virtual machine the kernel shares no clock, so the library uses read(2)");
	if (!allowed)
		return conclude(exam, CHECK_BLOCKED, fix,
				"turned off, so the library uses read(2), which is slower");
	return conclude(exam, CHECK_OK, NULL, "the library needs no system call to read a counter");
}

static struct sonde_error *check_tracepoints(struct exam *exam)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	struct sonde_error *error = tracepoint_find_root(exam->machine, &root);

	if (error)
		return conclude_blocked_by(exam, error);
	if (!rights_allow(exam->rights, PARANOID_RAW_TRACEPOINTS))
		return conclude_refused(exam, PARANOID_RAW_TRACEPOINTS, EACCES);
	return conclude(exam, CHECK_OK, NULL, "tracefs is at %s", buffer_string(&root));
}

static struct sonde_error *check_cgroups(struct exam *exam)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	struct sonde_error *error = cgroup_find_root(exam->machine, &root);

	if (error)
		return conclude_blocked_by(exam, error);
	if (!rights_allow(exam->rights, PARANOID_ALL_CPUS))
		return conclude_refused(exam, PARANOID_ALL_CPUS, EACCES);
	return conclude(exam, CHECK_OK, NULL, "-G takes paths below %s", buffer_string(&root));
}

/* Hidden addresses are all zeros. Some real ones at the start are too. */
static bool shows_addresses(const char *kallsyms)
{
	for (const char *line = kallsyms; line; line = strchr(line + 1, '\n'))
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

static struct sonde_error *check_kernel_symbols(struct exam *exam)
{
	CLEANUP(buffer_free) struct buffer start = { 0 };
	int64_t restriction = machine_kernel_setting(exam->machine, "kptr_restrict", 0);

	if (!has_file(exam, "/proc/kallsyms"))
		return conclude(exam, CHECK_ABSENT, NULL,
				"the kernel was built without CONFIG_KALLSYMS");
	error_discard(exam->machine->read(exam->machine, "/proc/kallsyms", KALLSYMS_SAMPLE_BYTES,
					  &start));
	if (start.bytes.count && shows_addresses(buffer_string(&start)))
		return conclude(exam, CHECK_OK, NULL, "/proc/kallsyms shows addresses");
	/* Without CAP_SYSLOG, both settings must be low. */
	return conclude(exam, CHECK_BLOCKED,
			exam->rights->paranoid > PARANOID_KERNEL &&
					!exam->rights->can_read_addresses
				? "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
				: "sudo sysctl kernel.kptr_restrict=0",
			"/proc/kallsyms hides addresses (kernel.kptr_restrict is %" PRId64
			", kernel.perf_event_paranoid is %" PRId64 ")",
			restriction, exam->rights->paranoid);
}

static struct sonde_error *check_locked_memory(struct exam *exam)
{
	const struct rights *rights = exam->rights;

	if (rights->can_lock_memory || rights->locked_bytes == UINT64_MAX ||
	    rights->paranoid <= PARANOID_RAW_TRACEPOINTS)
		return conclude(exam, CHECK_OK, NULL, "ring buffers may be of any size");

	uint64_t ring_kb = (uint64_t)rights->ring_allowance_kb +
			   rights->locked_bytes / 1024 / cpu_set_count(&exam->online);
	bool enough = ring_kb >= USUAL_RING_KB;
	return conclude(exam, enough ? CHECK_OK : CHECK_LIMITED,
			enough ? NULL : "sudo sysctl kernel.perf_event_mlock_kb=516",
			"%" PRIu64 " KiB of ring buffer for each CPU%s", ring_kb,
			enough ? "" : ", so samples may be lost");
}

static struct sonde_error *check_open_files(struct exam *exam)
{
	uint64_t limit = exam->rights->open_files_hard;
	unsigned int wanted = FILES_FOR_EACH_CPU * cpu_set_count(&exam->online);
	char fix[64];

	if (limit == UINT64_MAX)
		return conclude(exam, CHECK_OK, NULL, "no limit is known");
	if (limit >= wanted)
		return conclude(exam, CHECK_OK, NULL, "up to %" PRIu64, limit);
	snprintf(fix, sizeof(fix), "sudo prlimit --pid $$ --nofile=%u", wanted);
	return conclude(exam, CHECK_LIMITED, fix,
			"up to %" PRIu64 "; recording needs one for each event, thread and CPU",
			limit);
}

static struct sonde_error *check_ceiling(struct exam *exam, const char *setting, int usual,
					 const char *unit)
{
	int64_t value = machine_kernel_setting(exam->machine, setting, -1);
	char fix[96];

	if (value < 0)
		return conclude(exam, CHECK_OK, NULL, "the kernel's built-in limit");
	snprintf(fix, sizeof(fix), "sudo sysctl kernel.%s=%d", setting, usual);
	return conclude(exam, value < usual ? CHECK_LIMITED : CHECK_OK, value < usual ? fix : NULL,
			"up to %" PRId64 " %s", value, unit);
}

static struct sonde_error *check_sample_rate(struct exam *exam)
{
	return check_ceiling(exam, "perf_event_max_sample_rate", USUAL_SAMPLE_HZ, "Hz");
}

static struct sonde_error *check_stack_depth(struct exam *exam)
{
	return check_ceiling(exam, "perf_event_max_stack", USUAL_STACK_FRAMES, "frames");
}

static struct sonde_error *check_bpf(struct exam *exam)
{
	if (!has_file(exam, "/sys/kernel/btf/vmlinux"))
		return conclude(exam, CHECK_ABSENT, NULL,
				"the kernel was built without CONFIG_DEBUG_INFO_BTF");
	if (!exam->rights->can_load_bpf)
		return conclude(exam, CHECK_BLOCKED, "sudo -s",
				"loading programs needs root, or CAP_BPF and CAP_PERFMON");
	return conclude(exam, CHECK_OK, NULL,
			"the kernel has BTF, and this user may load programs");
}

static struct sonde_error *check_branch_trace(struct exam *exam)
{
	const struct pmu *pmu = find_pmu(exam, "intel_pt");

	if (!pmu)
		return conclude(exam, CHECK_ABSENT, NULL, "no Intel PT%s",
				find_pmu(exam, "cs_etm") ? "; sonde does not decode CoreSight"
							 : "");
	return check_level(exam, "intel_pt//u", PARANOID_USER, "Intel PT can be opened");
}

static struct sonde_error *check_branch_stacks(struct exam *exam)
{
	int errnum;

	TRY(try_event(exam, "cycles/period=1000000/u", PERF_SAMPLE_BRANCH_STACK, &errnum));
	if (is_forbidden(errnum) && exam->pmus.core_count)
		return conclude_refused(exam, PARANOID_USER, errnum);
	return errnum ? conclude(exam, CHECK_ABSENT, NULL, "no LBR or the like")
		      : conclude(exam, CHECK_OK, NULL, "samples can carry the latest branches");
}

static const struct {
	const char *id;
	const char *title;
	struct sonde_error *(*run)(struct exam *exam);
} checks[] = {
	{ "user_space", "Own programs", check_user_space },
	{ "kernel", "Kernel time", check_kernel },
	{ "system_wide", "Whole machine", check_system_wide },
	{ "cgroups", "Cgroups", check_cgroups },
	{ "pmu", "PMU counters", check_pmu },
	{ "register_reads", "Register reads", check_register_reads },
	{ "tracepoints", "Tracepoints", check_tracepoints },
	{ "kernel_symbols", "Kernel symbols", check_kernel_symbols },
	{ "locked_memory", "Locked memory", check_locked_memory },
	{ "open_files", "Open files", check_open_files },
	{ "sample_rate", "Sample rate", check_sample_rate },
	{ "stack_depth", "Stack depth", check_stack_depth },
	{ "bpf", "BPF", check_bpf },
	{ "branch_trace", "Branch tracing", check_branch_trace },
	{ "branch_stacks", "Branch stacks", check_branch_stacks },
};

static struct sonde_error *run_checks(struct exam *exam, struct diagnosis *diagnosis)
{
	TRY(pmu_table_load(&exam->pmus));
	TRY(cpu_set_online(exam->machine, &exam->online));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		TRY(vec_push(&diagnosis->checks, (struct check){ checks[i].id, checks[i].title }));
		exam->check = vec_last(&diagnosis->checks);
		TRY(checks[i].run(exam));
	}
	return NULL;
}

struct sonde_error *doctor_examine(const struct machine *machine, struct diagnosis *diagnosis)
{
	struct exam exam = { .machine = machine,
			     .rights = &diagnosis->rights,
			     .pmus.machine = machine,
			     .arena = &diagnosis->arena };

	diagnosis->rights = rights_read(machine);

	struct sonde_error *error = run_checks(&exam, diagnosis);
	pmu_table_free(&exam.pmus);
	return error;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	vec_free(&diagnosis->checks);
	arena_free(&diagnosis->arena);
}
