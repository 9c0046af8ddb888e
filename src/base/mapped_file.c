#include "base/mapped_file.h"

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
	atomic_bool cut;
	struct mapping_guard *next;
	struct mapping_guard *next_unused;
};

static pthread_mutex_t guards_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping_guard *_Atomic guards;
static struct mapping_guard *unused_guards;
static struct sigaction previous_action;
static uintptr_t page_bytes;

static bool replace_with_zeros(uintptr_t address)
{
	for (struct mapping_guard *guard = guards; guard; guard = guard->next) {
		uintptr_t start = guard->start;
		size_t size_bytes = guard->size_bytes;
		uintptr_t page = address & -page_bytes;

		if (address - start >= size_bytes || start != guard->start)
			continue;
		guard->cut = true;
		return mmap((void *)page, start + size_bytes - page, PROT_READ,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
	}
	return false;
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (info->si_code == BUS_ADRERR && replace_with_zeros((uintptr_t)info->si_addr)) {
		errno = saved_errno;
	} else if (previous_action.sa_flags & SA_SIGINFO) {
		previous_action.sa_sigaction(signal, info, context);
	} else {
		sigaction(signal, &previous_action, NULL);
		raise(signal);
	}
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
	if (!guards) {
		struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

		page_bytes = sysconf(_SC_PAGESIZE);
		sigaction(SIGBUS, &action, &previous_action);
	}
	guard->next = guards;
	guards = guard;
	return guard;
}

static void guard_release(struct mapping_guard *guard)
{
	LOCK_SCOPE(&guards_lock);
	guard->size_bytes = 0;
	guard->next_unused = unused_guards;
	unused_guards = guard;
}

struct sonde_error *mapped_file_open(struct mapped_file *file, int fd, uint64_t size_bytes,
				     const char *name)
{
	*file = (struct mapped_file){ 0 };
	if (!size_bytes)
		return NULL;
	if (size_bytes > PTRDIFF_MAX)
		return error_new(SONDE_ERROR_LIMIT, "%s is too large for this address space", name);

	void *bytes = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot map %s", name);

	struct mapping_guard *guard = guard_acquire();

	if (!guard) {
		munmap(bytes, size_bytes);
		return error_no_memory();
	}
	guard->cut = false;
	guard->start = (uintptr_t)bytes;
	guard->size_bytes = size_bytes;
	*file = (struct mapped_file){ bytes, size_bytes, guard };
	return NULL;
}

bool mapped_file_was_cut(const struct mapped_file *file)
{
	return file->guard && file->guard->cut;
}

void mapped_file_close(struct mapped_file *file)
{
	if (file->guard) {
		guard_release(file->guard);
		munmap((void *)file->bytes, file->size_bytes);
	}
	*file = (struct mapped_file){ 0 };
}
