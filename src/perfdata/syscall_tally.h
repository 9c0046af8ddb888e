/*
 * System calls, added up. The machine that makes the calls does that, so that what it has to send
 * or keep does not grow with their number. The records that say so are only in temporary files.
 */
#pragma once

#include "base/buffer.h"
#include "base/latency_bins.h"
#include "perfdata/syscall_tracker.h"

enum {
	/* Tallies with one key add up. */
	RECORD_SYSCALL_TALLY = 210,
	/* A struct syscall_window. These add up too. */
	RECORD_SYSCALL_WINDOW = 211,
};

static inline bool record_is_of_syscalls(const struct record *record)
{
	return record->type == RECORD_SYSCALL_TALLY || record->type == RECORD_SYSCALL_WINDOW;
}

/* Among the first facts of a recording that has these records. */
#define FACT_SYSCALL_TALLIES "syscall_tallies_version"
#define SYSCALL_TALLIES_VERSION "1"
/* Decimal, after the last tally: how many of the kernel's records did not reach them. */
#define FACT_SYSCALLS_LOST "syscalls_lost"

struct syscall_totals {
	/* Those that returned, and how many of these failed, and have no time. */
	uint64_t calls, errors, untimed;
	uint64_t total_ns, max_ns;
	/* These are among none of the above. */
	uint64_t unfinished, unfinished_ns;
	/* When the latest ended. */
	uint64_t last_ns;
};

void syscall_totals_add(struct syscall_totals *sum, const struct syscall_totals *part);

DEFINE_MAP(count_map, uint64_t, uint64_t, hash_u64, equal_u64)

/* A zeroed one is empty. */
struct syscall_tally {
	struct syscall_totals totals;
	/* By the bin of a duration, and from LATENCY_BIN_COUNT on by error. */
	struct count_map counts;
};

MUST_CHECK struct sonde_error *syscall_tally_add(struct syscall_tally *tally,
						 const struct syscall *call);
MUST_CHECK struct sonde_error *syscall_tally_merge(struct syscall_tally *sum,
						   const struct syscall_tally *part);

/* The least time that 99% of the timed calls do not exceed. */
uint64_t syscall_tally_p99_ns(const struct syscall_tally *tally);

static inline uint64_t syscall_tally_errors(const struct syscall_tally *tally, unsigned int error)
{
	const uint64_t *count = count_map_find(&tally->counts, LATENCY_BIN_COUNT + error);

	return count ? *count : 0;
}

static inline void syscall_tally_free(struct syscall_tally *tally)
{
	count_map_free(&tally->counts);
}

static inline uint64_t hash_syscall_key(struct syscall_key key)
{
	return hash_combine(hash_u64(key.born_ns ^ key.is_32_bit),
			    (uint64_t)key.pid << 32 | (uint32_t)key.number);
}

static inline bool equal_syscall_key(struct syscall_key a, struct syscall_key b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

DEFINE_MAP(syscall_tally_map, struct syscall_key, struct syscall_tally, hash_syscall_key,
	   equal_syscall_key)

MUST_CHECK struct sonde_error *syscall_tallies_add(struct syscall_tally_map *tallies,
						   const struct syscall *call);
void syscall_tallies_free(struct syscall_tally_map *tallies);

void build_syscall_tallies(struct buffer *out, const struct syscall_tally_map *tallies);

/* Adds a RECORD_SYSCALL_TALLY. */
MUST_CHECK struct sonde_error *syscall_tallies_read(struct syscall_tally_map *tallies,
						    const struct record *record);

/*
 * While calls are frequent, only the first in each window of time have their stacks taken. These
 * then stand for all calls of the same process, number and window.
 */
#define SYSCALL_WINDOW_NS (100 * NS_PER_MS)

struct syscall_window {
	uint64_t index;
	int32_t pid, number;
};

static inline struct syscall_window syscall_window_of(struct syscall_key key, uint64_t start_ns)
{
	return (struct syscall_window){ start_ns / SYSCALL_WINDOW_NS, key.pid, key.number };
}

static inline uint64_t hash_syscall_window(struct syscall_window window)
{
	return hash_combine(hash_u64(window.index),
			    (uint64_t)window.pid << 32 | (uint32_t)window.number);
}

static inline bool equal_syscall_window(struct syscall_window a, struct syscall_window b)
{
	return a.index == b.index && a.pid == b.pid && a.number == b.number;
}

void build_syscall_window(struct buffer *out, struct syscall_window window, uint64_t calls);
MUST_CHECK struct sonde_error *
syscall_window_decode(const struct record *record, struct syscall_window *window, uint64_t *calls);
