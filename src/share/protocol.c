#include "share/protocol.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "count/self.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

struct share_event share_event_describe(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct share_event described = {
		.type = attr->type,
		.config = { attr->config, attr->config1, attr->config2 },
		.exclusions = attr->exclude_user | attr->exclude_kernel << 1 |
			      attr->exclude_hv << 2 | attr->exclude_idle << 3 |
			      attr->exclude_host << 4 | attr->exclude_guest << 5 |
			      (uint64_t)attr->bp_type << 32,
		/* On Arm, config1 can ask for a pair of registers. */
		.has_register = event_has_register(event) && !attr->config1,
	};

	snprintf(described.name, sizeof(described.name), "%s", event->name);
	return described;
}

void share_board_list(const struct share_board *board, struct buffer *names)
{
	for (uint32_t i = 0; i < board->event_count; i++)
		buffer_printf(names, "%s%s", i ? "," : "", board->events[i].name);
}

const char *share_directory(void)
{
	const char *directory = secure_getenv("SONDE_SHARE_DIR");

	return directory && *directory ? directory : "/run/sonde";
}

struct sonde_error *share_address(const char *name, struct sockaddr_un *address)
{
	if (!*name || name[strspn(name, NAME_CHARACTERS)])
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' cannot name a leader: use letters, digits, '_', '-' and '.'",
				 name);
	*address = (struct sockaddr_un){ AF_UNIX };
	if (snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s.sock", share_directory(),
		     name) >= (int)sizeof(address->sun_path))
		return error_new(SONDE_ERROR_USAGE, "%s/%s.sock is too long for a socket's path",
				 share_directory(), name);
	return NULL;
}

/* By the bare system call, so that readers need no libbpf. Returns 0 or an errno. */
static int run_flush(int program_fd, int cpu, uint32_t *tid)
{
	union bpf_attr attr;

	do {
		memset(&attr, 0, sizeof(attr));
		attr.test.prog_fd = program_fd;
		attr.test.flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU;
		attr.test.cpu = MAX(cpu, 0);
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) < 0)
			return errno;
	} while (attr.test.retval == SHARE_FLUSH_BUSY);
	if (tid)
		*tid = attr.test.retval;
	return 0;
}

static struct sonde_error *flush_failure(int errnum)
{
	return error_os(errnum, "cannot bring the shared counters up to date");
}

struct sonde_error *share_flush(int program_fd, int cpu, uint32_t *tid)
{
	int errnum = run_flush(program_fd, cpu, tid);

	return errnum ? flush_failure(errnum) : NULL;
}

struct sonde_error *share_flush_all(int program_fd, uint32_t cpu_count)
{
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		int errnum = run_flush(program_fd, cpu, NULL);

		/* That one means that the CPU is offline. */
		if (errnum && errnum != ENXIO)
			return flush_failure(errnum);
	}
	return NULL;
}
