#include "os/scheduling.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"

#define SHORTEST_SLICE_NS (100 * NS_PER_US)

bool scheduling_pin(int cpu)
{
	CLEANUP(freep) cpu_set_t *only = CPU_ALLOC(cpu + 1);
	size_t size_bytes = CPU_ALLOC_SIZE(cpu + 1);

	if (!only)
		return false;
	CPU_ZERO_S(size_bytes, only);
	CPU_SET_S(cpu, size_bytes, only);
	return sched_setaffinity(0, size_bytes, only) == 0;
}

bool scheduling_make_realtime(void)
{
	return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0;
}

bool scheduling_is_ordinary(pid_t tid)
{
	int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;

	return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

void scheduling_shorten_slice(void)
{
	/* The first version of struct sched_attr. Its header clashes with the C library's. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { sizeof(attr), sched_getscheduler(0), .nice = getpriority(PRIO_PROCESS, 0),
		   .runtime_ns = SHORTEST_SLICE_NS };

	syscall(SYS_sched_setattr, 0, &attr, 0);
}
