#include "share/register_gate.h"

#include <errno.h>
#include <sys/mman.h>

#include "event/machine_local.h"
#include "event/open.h"
#include "event/parse.h"

#ifdef __aarch64__
#define IS_ARM64 true
#else
#define IS_ARM64 false
#endif

static struct sonde_error *check_arm_setting(void)
{
	struct machine machine = machine_local(NULL);

	if (machine_kernel_setting(&machine, "perf_user_access", 0) == 1)
		return NULL;
	return error_new(SONDE_ERROR_PERMISSION, "user space may not read the counters' registers\n"
						 "sudo sysctl kernel.perf_user_access=1");
}

static struct sonde_error *open_event(int *fd)
{
	CLEANUP(event_list_free) struct event_list list = { 0 };
	struct machine machine = machine_local(NULL);

	TRY(event_list_parse(&list, &machine, "cycles:u"));

	struct event *event = list.events.items;

	/*
	 * On x86-64 the mapping is enough. Arm's driver grants access as it starts a CPU's
	 * counters, which it does only if there are some. With the gate disabled, a thread that was
	 * preempted in mid-read while the leader died would get SIGILL. Enabled, it takes a counter
	 * that is spare, and never one of the leader's.
	 */
	event->attr.disabled = !IS_ARM64;
	event->attr.config1 = IS_ARM64 ? ARM_PMU_USER_ACCESS : 0;
	return event_open(event, &(struct place){ .cpu = -1 }, -1, NULL, fd);
}

struct sonde_error *register_gate_open(struct register_gate *gate)
{
	/* The mapping keeps the event open, so a thread costs no descriptor. */
	CLEANUP(closep) int fd = -1;

	if (IS_ARM64)
		TRY(check_arm_setting());
	TRY_WRAP(open_event(&fd), "reading registers takes an event of the thread's own");

	counter_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return error_advise(
			error_os(errno, "cannot map the page that unlocks the registers"),
			"raise `ulimit -l`: each thread locks one page");
	*gate = (struct register_gate){ page, page->index != 0 };
	if (page->cap_user_rdpmc && page->pmc_width)
		return NULL;
	register_gate_close(gate);
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "the kernel does not let user space read the counters' registers");
}

void register_gate_close(struct register_gate *gate)
{
	munmap((void *)gate->page, getpagesize());
}

struct sonde_error *register_gate_check(const struct register_gate *gate)
{
	/* The page looks the same whether the counter or the permission has been taken away. */
	return gate->had_counter && !gate->page->index ? check_arm_setting() : NULL;
}
