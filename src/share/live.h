/*
 * The per-thread reader's fast path. All that stays the same while the thread stays on its CPU is
 * worked out once, so that a read only adds what the registers and the clock have gained since.
 */
#pragma once

#include "count/register.h"
#include "share/protocol.h"

/* So that ticks times a 32-bit multiplier cannot overflow. */
#define LIVE_TICK_LIMIT (UINT64_C(1) << 31)
/* No thread has this serial number. */
#define LIVE_OFF UINT64_MAX

struct live_event {
	/* As in struct share_seat_event. */
	uint32_t index;
	uint64_t base;
	/* The reading when the register held @base and the clock was at struct live's @ticks. */
	struct sonde_reading start;
	/* What the register had gained at the last good read, and room for a read that may fail. */
	uint64_t gains[2];
	/* What the caller was last told. The fast path leaves it to live_stop(). */
	struct sonde_reading last;
};

struct live {
	/* The serial number of the one thread that may take the fast path, or LIVE_OFF. */
	uint64_t user;

	/* The rest holds while the seat is at @sequence and the leader is alive. */
	const volatile struct share_seat *seat;
	const struct share_board *board;
	uint32_t sequence;
	/* A bit for each that the registers have. */
	uint64_t mask;

	/* ... and for less than LIVE_TICK_LIMIT from @ticks on. */
	uint64_t ticks;
	uint32_t tick_multiplier, tick_shift;
	/* Which of each event's gains is the good one. */
	size_t good;
	uint64_t start_cpu_time_ns, last_cpu_time_ns;

	/* The same twice, since working one out from the other would take too long. */
	size_t count;
	struct live_event *end;
	struct live_event events[SHARE_EVENT_LIMIT];
};

/*
 * What a register has gained since it held @base, whatever the unused bits of either are, and also
 * across a wrap. The kernel reloads a register before it has gained half its range, so a gain of
 * more means that it has gone back, and that @base is out of date. A register that this thread may
 * not read can give 0, so that is never believed either.
 */
static inline bool live_gain(uint64_t value, uint64_t base, uint64_t mask, uint64_t *gain)
{
	*gain = (value - base) & mask;
	return *gain <= mask / 2 && value;
}

/* An event that has no counter gains no running time. */
static inline struct sonde_reading live_reading(const struct live_event *event, bool is_running,
						uint64_t gain, uint64_t passed_ns)
{
	return (struct sonde_reading){ event->start.count + gain,
				       event->start.enabled_ns + passed_ns,
				       event->start.running_ns + (is_running ? passed_ns : 0) };
}

/*
 * False means that @readings are worthless. The seat changes only on this thread's CPU, while the
 * thread is interrupted, so the sequence lock needs no CPU barrier.
 */
__attribute__((always_inline)) static inline bool
live_sample(struct live *live, uint64_t passed_ns, struct sonde_reading *restrict readings)
{
	struct live_event *event = live->events, *end = live->end;
	uint64_t mask = live->mask;
	size_t spare = live->good ^ 1;

	/* Also beforehand, since the right to read the registers may have gone meanwhile. */
	if (unlikely(live->seat->sequence != live->sequence))
		return false;
	do {
		uint64_t value, gain = 0;
		bool is_running = likely(register_read(event->index, &value));

		if (is_running && unlikely(!live_gain(value, event->base, mask, &gain)))
			return false;
		*readings++ = live_reading(event, is_running, gain, passed_ns);
		event->gains[spare] = gain;
	} while (++event != end);
	if (unlikely(live->seat->sequence != live->sequence || !share_board_is_alive(live->board)))
		return false;
	live->good = spare;
	return true;
}

__attribute__((always_inline)) static inline bool
live_read(struct live *live, uint64_t thread_serial, struct sonde_reading *restrict readings)
{
	if (unlikely(live->user != thread_serial))
		return false;

	uint64_t ticks = register_read_clock() - live->ticks;
	uint64_t passed_ns = ticks * live->tick_multiplier >> live->tick_shift;

	if (unlikely(ticks >= LIVE_TICK_LIMIT || !live_sample(live, passed_ns, readings)))
		return false;
	live->last_cpu_time_ns = live->start_cpu_time_ns + passed_ns;
	return true;
}

/* Turns the fast path off, and works out the last readings that it gave. */
static inline void live_stop(struct live *live)
{
	if (live->user == LIVE_OFF)
		return;
	live->user = LIVE_OFF;
	for (struct live_event *event = live->events; event != live->end; event++)
		event->last = live_reading(event, event->index, event->gains[live->good],
					   live->last_cpu_time_ns - live->start_cpu_time_ns);
}
