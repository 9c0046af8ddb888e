#include "base/mapping_guard.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/parallel.h"

/* The signal handler walks these without a lock, so they are reused but never freed. */
struct mapping_guard {
	/* Zero while the guard is unused. Set after @start, and cleared before it changes. */
	_Atomic size_t size_bytes;
	_Atomic uintptr_t start;
	/* The thread whose reads it covers while it is blind, or else zero. */
	_Atomic pid_t thread;
	atomic_int protection;
	atomic_bool cut;
	struct mapping_guard *next;
	struct mapping_guard *next_unused;
};

static pthread_mutex_t guards_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping_guard *_Atomic guards;
static struct mapping_guard *unused_guards;
static struct sigaction previous_action;
static uintptr_t page_bytes;

static bool replace_with_zeros(struct mapping_guard *guard, uintptr_t page, size_t size_bytes)
{
	guard->cut = true;
	return mmap((void *)page, size_bytes, guard->protection,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool mend_fault(uintptr_t address)
{
	uintptr_t page = address & -page_bytes;
	struct mapping_guard *blind = NULL;
	pid_t thread = gettid();

	for (struct mapping_guard *guard = guards; guard; guard = guard->next) {
		uintptr_t start = guard->start;
		size_t size_bytes = guard->size_bytes;

		if (address - start < size_bytes && start == guard->start)
			return replace_with_zeros(guard, page, start + size_bytes - page);
		if (guard->thread == thread)
			blind = guard;
	}
	return blind && replace_with_zeros(blind, page, page_bytes);
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (info->si_code == BUS_ADRERR && mend_fault((uintptr_t)info->si_addr)) {
		errno = saved_errno;
	} else if (previous_action.sa_flags & SA_SIGINFO) {
		previous_action.sa_sigaction(signal, info, context);
	} else {
		sigaction(signal, &previous_action, NULL);
		raise(signal);
	}
}

void mapping_guards_enable(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	page_bytes = sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS, &action, &previous_action);
}

static struct mapping_guard *guard_acquire(void)
{
	LOCK_SCOPE(&guards_lock);
	struct mapping_guard *guard = unused_guards;

	if (guard) {
		unused_guards = guard->next_unused;
		return guard;
	}
	guard = calloc(1, sizeof(*guard));
	if (!guard)
		return NULL;
	guard->next = guards;
	guards = guard;
	return guard;
}

struct sonde_error *mapping_guard_new_blind(int protection, struct mapping_guard **result)
{
	struct mapping_guard *guard = guard_acquire();

	if (!guard)
		return error_no_memory();
	guard->cut = false;
	guard->protection = protection;
	guard->thread = gettid();
	*result = guard;
	return NULL;
}

void mapping_guard_aim(struct mapping_guard *guard, const void *start, size_t size_bytes)
{
	guard->start = (uintptr_t)start;
	guard->size_bytes = size_bytes;
	guard->thread = 0;
}

struct sonde_error *mapping_guard_new(const void *start, size_t size_bytes, int protection,
				      struct mapping_guard **guard)
{
	TRY(mapping_guard_new_blind(protection, guard));
	mapping_guard_aim(*guard, start, size_bytes);
	return NULL;
}

bool mapping_guard_saw_cut(const struct mapping_guard *guard)
{
	return guard && guard->cut;
}

void mapping_guard_free(struct mapping_guard *guard)
{
	if (!guard)
		return;

	LOCK_SCOPE(&guards_lock);
	guard->size_bytes = 0;
	guard->thread = 0;
	guard->next_unused = unused_guards;
	unused_guards = guard;
}
