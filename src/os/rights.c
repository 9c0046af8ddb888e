#include "os/rights.h"

#include <linux/capability.h>
#include <linux/seccomp.h>

/* The number that follows @key, after @skipped other words. "unlimited" is @otherwise too. */
static uint64_t number_after(const struct buffer *text, const char *key, int skipped, int base,
			     uint64_t otherwise)
{
	const char *next = strstr(buffer_string(text), key);
	char *end;

	if (!next)
		return otherwise;
	for (next += strlen(key); skipped > 0; skipped--) {
		next += strspn(next, " \t");
		next += strcspn(next, " \t");
	}

	uint64_t number = strtoull(next, &end, base);
	return end == next ? otherwise : number;
}

/* Only the first user namespace maps every ID. */
static bool in_user_namespace(const struct machine *machine)
{
	CLEANUP(buffer_free) struct buffer map = { 0 };

	return !error_discard(machine_read(machine, &map, "/proc/self/uid_map")) &&
	       number_after(&map, "", 2, 10, 0) != UINT32_MAX;
}

static void read_status(const struct machine *machine, struct rights *rights)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };

	error_discard(machine_read(machine, &status, "/proc/self/status"));

	uint64_t held =
		in_user_namespace(machine) ? 0 : number_after(&status, "\nCapEff:", 0, 16, 0);

	rights->is_admin = held >> CAP_SYS_ADMIN & 1;
	rights->can_monitor = rights->is_admin || (held >> CAP_PERFMON & 1);
	rights->can_load_bpf = rights->is_admin || (rights->can_monitor && (held >> CAP_BPF & 1));
	rights->can_lock_memory = held >> CAP_IPC_LOCK & 1;
	rights->can_read_addresses = held >> CAP_SYSLOG & 1;
	rights->has_seccomp_filter =
		number_after(&status, "\nSeccomp:", 0, 10, 0) == SECCOMP_MODE_FILTER;
}

struct rights rights_read(const struct machine *machine)
{
	CLEANUP(buffer_free) struct buffer limits = { 0 };
	struct rights rights = {
		.paranoid = machine_kernel_setting(machine, "perf_event_paranoid", INT64_MIN),
		.ring_allowance_kb = machine_kernel_setting(machine, "perf_event_mlock_kb", 0),
	};

	rights.has_paranoid = rights.paranoid != INT64_MIN;
	error_discard(machine->identify(machine, &rights.identity));
	read_status(machine, &rights);
	error_discard(machine_read(machine, &limits, "/proc/self/limits"));
	rights.locked_bytes = number_after(&limits, "Max locked memory", 0, 10, UINT64_MAX);
	rights.open_files_hard = number_after(&limits, "Max open files", 1, 10, UINT64_MAX);
	return rights;
}

const char *rights_paranoid_command(const struct rights *rights, enum paranoid_level level)
{
	static const char *const commands[] = {
		"sudo sysctl kernel.perf_event_paranoid=-1",
		"sudo sysctl kernel.perf_event_paranoid=0",
		"sudo sysctl kernel.perf_event_paranoid=1",
		"sudo sysctl kernel.perf_event_paranoid=2",
	};

	/* Android's init owns the setting, and derives it from this property. */
	if (rights->identity.is_android)
		return rights->paranoid > PARANOID_USER ? "adb shell setprop security.perf_harden 0"
							: "adb root";
	return commands[level - PARANOID_RAW_TRACEPOINTS];
}
