/* Work whose counts are known. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static inline void take_faults(long count)
{
	long page_bytes = sysconf(_SC_PAGESIZE);
	void *page =
		mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	for (long i = 0; i < count; i++) {
		*(volatile char *)page = 1;
		madvise(page, page_bytes, MADV_DONTNEED);
	}
}

/* @count is a multiple of 250. Nops cost an emulator next to nothing. */
static inline void run_instructions(long count)
{
#ifdef __aarch64__
	__asm__ volatile("1: .rept 248; nop; .endr; subs %0, %0, 250; b.gt 1b"
			 : "+r"(count)
			 :
			 : "cc");
#else
	(void)count;
	abort();
#endif
}

/* @kind is "faults" or "instructions". */
static inline void do_known_work(const char *kind, const char *count)
{
	(kind[0] == 'f' ? take_faults : run_instructions)(strtol(count, NULL, 10));
}
