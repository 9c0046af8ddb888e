/*
 * Reading hardware counters without a system call: rdpmc on x86-64, mrs on arm64. The arithmetic
 * takes plain values, so that any machine can test it. All is inline, because a read should cost
 * only a few dozen instructions.
 */
#pragma once

#include <linux/perf_event.h>
#include <sonde/reading.h>

#include "base/macros.h"

/* In config1 of an Arm PMU's event, asks for its register to be readable. */
#define ARM_PMU_USER_ACCESS (UINT64_C(1) << 1)

#if defined(__x86_64__)

#define REGISTER_INDEX_LIMIT INT32_MAX

/* @index is the kernel's: the counter's number plus one. False if there is no such register. */
static inline bool register_read(uint32_t index, uint64_t *value)
{
	if (!index)
		return false;
	*value = __builtin_ia32_rdpmc(index - 1);
	return true;
}

static inline uint64_t register_read_clock(void)
{
	return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

#define REGISTER_INDEX_LIMIT 32

/* The register is part of the instruction, so each has its own. */
#define REGISTER_CASE(number, name)                               \
	case (number) + 1:                                        \
		__asm__ volatile("mrs %0, " name : "=r"(*value)); \
		return true;
#define EVENT_COUNTER(number) REGISTER_CASE(number, "pmevcntr" #number "_el0")
#define FIVE_COUNTERS(a, b, c, d, e) \
	EVENT_COUNTER(a) EVENT_COUNTER(b) EVENT_COUNTER(c) EVENT_COUNTER(d) EVENT_COUNTER(e)

static inline bool register_read(uint32_t index, uint64_t *value)
{
	switch (index) {
		FIVE_COUNTERS(0, 1, 2, 3, 4)
		FIVE_COUNTERS(5, 6, 7, 8, 9)
		FIVE_COUNTERS(10, 11, 12, 13, 14)
		FIVE_COUNTERS(15, 16, 17, 18, 19)
		FIVE_COUNTERS(20, 21, 22, 23, 24)
		FIVE_COUNTERS(25, 26, 27, 28, 29)
		EVENT_COUNTER(30)
		REGISTER_CASE(31, "pmccntr_el0")
	default:
		return false;
	}
}

static inline uint64_t register_read_clock(void)
{
	uint64_t ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

#else

#define REGISTER_INDEX_LIMIT 0

static inline bool register_read(uint32_t index UNUSED, uint64_t *value UNUSED)
{
	return false;
}

static inline uint64_t register_read_clock(void)
{
	return 0;
}

#endif

/*
 * The low @width bits of @value, as a signed number. The kernel starts a counter below zero and
 * takes its overflow as an interrupt, so this is continuous across the wrap.
 */
static inline uint64_t register_extend(uint64_t value, unsigned int width)
{
	return (uint64_t)((int64_t)(value << (64 - width)) >> (64 - width));
}

typedef const volatile struct perf_event_mmap_page counter_page;

/* Whether the kernel gives what it takes to work out both the count and the times. */
static inline bool counter_page_is_readable(counter_page *page)
{
	return page->cap_user_rdpmc && page->cap_user_time && page->pmc_width;
}

/* The reading that @page stands for when its counter holds @value and the clock is at @ticks. */
static inline struct sonde_reading counter_page_reading(counter_page *page, uint64_t value,
							uint64_t ticks)
{
	unsigned int shift = page->time_shift;
	uint64_t multiplier = page->time_mult;

	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);

	/* In two parts, because ticks times the multiplier would overflow. */
	uint64_t fraction = ticks & ((UINT64_C(1) << shift) - 1);
	uint64_t passed_ns = page->time_offset + (ticks >> shift) * multiplier +
			     (fraction * multiplier >> shift);

	return (struct sonde_reading){ page->offset + register_extend(value, page->pmc_width),
				       page->time_enabled + passed_ns,
				       page->time_running + passed_ns };
}

/*
 * Only for the thread that the event counts. False means that read(2) has to do it this time.
 * The kernel changes the page on this thread's CPU, so the sequence lock needs no CPU barrier.
 */
static inline bool counter_page_read(counter_page *page, struct sonde_reading *reading)
{
	uint32_t sequence;
	uint64_t value;

	do {
		sequence = page->lock;
		/* Taken once: it turns 0 if the event loses its counter, and rdpmc would fault. */
		uint32_t index = page->index;

		if (!counter_page_is_readable(page) || !register_read(index, &value))
			return false;
		*reading = counter_page_reading(page, value, register_read_clock());
	} while (unlikely(page->lock != sequence));
	return true;
}
