#include "event/refusal.h"

#include <errno.h>
#include <inttypes.h>

#include "event/tracepoint.h"
#include "os/rights.h"

struct event_refusal {
	const struct machine *machine;
	const struct event *event;
	const struct place *place;
	int errnum;
};

static enum paranoid_level level_needed(const struct event_refusal *refusal, const char **what)
{
	const struct perf_event_attr *attr = &refusal->event->attr;
	bool system_wide = refusal->place->tid < 0;

	if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW)) {
		*what = "recording the fields of tracepoints";
		return PARANOID_RAW_TRACEPOINTS;
	}
	if (system_wide || refusal->event->is_uncore) {
		*what = "measuring whole CPUs or cgroups";
		return PARANOID_ALL_CPUS;
	}
	if (!attr->exclude_kernel) {
		*what = "measuring the kernel";
		return PARANOID_KERNEL;
	}
	*what = "all use of perf events";
	return PARANOID_USER;
}

static struct sonde_error *explain_seccomp(void)
{
	return error_new(
		SONDE_ERROR_PERMISSION,
		"a seccomp filter blocks perf_event_open, as it does in most containers\n"
		"start the container with --cap-add PERFMON (SYS_ADMIN before Linux 5.8) "
		"and for Podman --security-opt seccomp=unconfined, or run sonde outside it");
}

static bool is_filtered(const struct machine *machine)
{
	struct rights rights = rights_read(machine);

	return rights.has_paranoid && rights.has_seccomp_filter;
}

static struct sonde_error *explain_permission(const struct event_refusal *refusal)
{
	struct rights rights = rights_read(refusal->machine);
	const char *what;
	enum paranoid_level level = level_needed(refusal, &what);

	/* The paranoid setting answers EACCES. */
	if (refusal->errnum == EPERM && rights.has_seccomp_filter)
		return explain_seccomp();
	if (!rights_allow(&rights, level))
		return error_new(SONDE_ERROR_PERMISSION,
				 "kernel.perf_event_paranoid is %" PRId64
				 ", which keeps %s to privileged users\n"
				 "run as root, or allow it with: %s",
				 rights.paranoid, what, rights_paranoid_command(&rights, level));
	/* Levels above the kernel's own are a patch, which may ask for CAP_SYS_ADMIN. */
	if (rights.paranoid > PARANOID_USER && refusal->errnum == EACCES && !rights.is_admin)
		return error_new(SONDE_ERROR_PERMISSION,
				 "kernel.perf_event_paranoid is %" PRId64
				 ", at which CAP_PERFMON may not be enough\nlower it with: %s",
				 rights.paranoid, rights_paranoid_command(&rights, PARANOID_USER));
	if (refusal->place->tid > 0 && !rights.can_monitor)
		return error_new(SONDE_ERROR_PERMISSION,
				 "process %d belongs to another user, or has changed its "
				 "privileges\nrun as its user or as root",
				 refusal->place->pid);
	return error_advise(
		error_os(refusal->errnum, "perf_event_open"), "%s",
		rights.can_monitor ? "a security module (SELinux, AppArmor or lockdown) may forbid "
				     "it; `dmesg` says which"
				   : "run as root");
}

/* Whether the event is accepted outside any group or cgroup, which shows them to be the cause. */
static bool opens_alone(const struct event_refusal *refusal, const struct perf_event_attr *attr)
{
	const struct machine *machine = refusal->machine;
	int cpu = refusal->place->tid < 0 ? refusal->place->cpu : -1;
	int errnum = 0;

	return !error_discard(machine->probe(machine, attr, cpu, &errnum)) && !errnum;
}

static bool counts_without_sampling(const struct event_refusal *refusal)
{
	struct perf_event_attr attr = refusal->event->attr;

	attr.sample_period = attr.sample_type = 0;
	attr.freq = 0;
	attr.exclude_guest = 1;

	struct perf_event_attr with_guests = attr;

	with_guests.exclude_guest = 0;
	return refusal->event->attr.sample_period &&
	       (opens_alone(refusal, &attr) || opens_alone(refusal, &with_guests));
}

static struct sonde_error *explain_absent(const struct event_refusal *refusal)
{
	if (refusal->place->cgroup && opens_alone(refusal, &refusal->event->attr))
		return error_new(SONDE_ERROR_OTHER,
				 "the cgroup %s is gone, or the perf_event controller has not "
				 "reached it\nenable any controller first: echo +cpu | sudo tee "
				 "/sys/fs/cgroup/cgroup.subtree_control",
				 refusal->place->cgroup);
	return error_new(SONDE_ERROR_UNSUPPORTED, "this machine does not have the event\n"
						  "`sonde list` shows those that it has");
}

static struct sonde_error *explain_invalid(const struct event_refusal *refusal, bool in_group)
{
	const struct perf_event_attr *attr = &refusal->event->attr;
	int64_t max_hz =
		machine_kernel_setting(refusal->machine, "perf_event_max_sample_rate", INT64_MAX);

	if (attr->freq && attr->sample_freq > (uint64_t)max_hz)
		return error_new(SONDE_ERROR_LIMIT,
				 "%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate\n"
				 "ask for at most %" PRId64 " Hz",
				 (uint64_t)attr->sample_freq, max_hz);
	if (refusal->event->is_uncore && refusal->place->tid >= 0)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"its PMU cannot follow a thread\nmeasure the whole machine with -a");
	if (in_group && opens_alone(refusal, attr))
		return error_new(
			SONDE_ERROR_LIMIT,
			"it does not fit in its group, for want of counters or because the "
			"PMUs differ\nsplit the group, or let sonde do that with {...}:W");
	if (attr->precise_ip)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the PMU cannot sample it this precisely\n"
				 "use the modifier P for the best that it has");
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "this machine cannot record branch stacks with it");
	if (counts_without_sampling(refusal))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it can be counted, but not sampled in this way\n"
				 "count it with `sonde stat`, or sample cpu-clock");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the CPU cannot watch that address, length and kind of access\n"
				 "align the address to the length; x86 has w and rw, but no r");
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "the kernel does not accept its terms or modifiers (%s)",
			 refusal->errnum == EINVAL ? "invalid argument" : "not supported");
}

static struct sonde_error *explain(const struct event_refusal *refusal, bool in_group)
{
	switch (refusal->errnum) {
	case EACCES:
	case EPERM:
		return explain_permission(refusal);
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return explain_absent(refusal);
	case EINVAL:
	case EOPNOTSUPP:
		return explain_invalid(refusal, in_group);
	case ENOSYS:
		if (is_filtered(refusal->machine))
			return explain_seccomp();
		return error_new(SONDE_ERROR_OS, "this kernel or emulator has no perf events\n"
						 "use a kernel built with CONFIG_PERF_EVENTS");
	case ESRCH:
		return error_new(SONDE_ERROR_NOT_FOUND, "thread %d has exited",
				 refusal->place->tid);
	case EMFILE:
		return error_new(SONDE_ERROR_LIMIT,
				 "too many open files: each event needs one for each thread and "
				 "CPU\nraise `ulimit -n`, or measure fewer events or threads");
	case ENOSPC:
		return error_new(SONDE_ERROR_LIMIT, "the CPU has no %s left\nuse fewer at once",
				 refusal->event->attr.type == PERF_TYPE_BREAKPOINT
					 ? "breakpoint registers"
					 : "counters");
	case EBUSY:
		return error_new(SONDE_ERROR_LIMIT,
				 "another program has its PMU to itself\nend that program first");
	case EOVERFLOW:
		return error_new(SONDE_ERROR_LIMIT,
				 "stacks of %u frames are above kernel.perf_event_max_stack\n"
				 "allow them with: sudo sysctl kernel.perf_event_max_stack=%u",
				 refusal->event->attr.sample_max_stack,
				 refusal->event->attr.sample_max_stack);
	case E2BIG:
		return error_new(SONDE_ERROR_LIMIT,
				 "its group is too large, or it needs a newer kernel");
	default:
		return error_os(refusal->errnum, "perf_event_open");
	}
}

struct sonde_error *refusal_explain(const struct machine *machine, const struct event *event,
				    const struct place *place, bool in_group, int errnum)
{
	struct event_refusal refusal = { machine, event, place, errnum };

	return error_wrap(explain(&refusal, in_group), "cannot open %s", event->name);
}

struct sonde_error *refusal_explain_filter(const struct machine *machine, const struct event *event,
					   int errnum)
{
	CLEANUP(buffer_free) struct buffer fields = { 0 };

	if (errnum != EINVAL)
		return error_os(errnum, "cannot set the filter of %s", event->name);

	struct sonde_error *error =
		error_new(SONDE_ERROR_USAGE, "the kernel does not accept the filter '%s' for %s",
			  event->filter, event->name);

	if (event->attr.type != PERF_TYPE_TRACEPOINT ||
	    error_discard(
		    tracepoint_list_fields(machine, event->name, event->attr.config, &fields)))
		return error;
	return error_advise(error,
			    "compare its fields, as in 'count > 0 && name ~ \"a*\"'; it has %s",
			    buffer_string(&fields));
}

struct sonde_error *refusal_explain_ring(const struct machine *machine, uint64_t total_bytes,
					 int errnum)
{
	struct rights rights = rights_read(machine);
	uint64_t total_kb = ALIGN_UP(total_bytes, 1024) / 1024;

	if (errnum != EPERM)
		return error_os(errnum, "cannot map %" PRIu64 " KiB of ring buffers", total_kb);
	return error_new(SONDE_ERROR_LIMIT,
			 "cannot lock %" PRIu64 " KiB of ring buffers: all of this user's "
			 "recordings share %" PRId64
			 " KiB for each CPU, and `ulimit -l` adds %" PRIu64
			 " KiB\nraise it with `ulimit -l %" PRIu64 "`, or with: "
			 "sudo sysctl kernel.perf_event_mlock_kb=%" PRIu64,
			 total_kb, rights.ring_allowance_kb, rights.locked_bytes / 1024, total_kb,
			 (uint64_t)rights.ring_allowance_kb + total_kb);
}
