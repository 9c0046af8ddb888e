/*
 * The per-thread reader's fast path. All that stays the same while the thread stays on its CPU is
 * worked out once, so that a read only adds what the registers and the clock have gained since.
 */
#pragma once

#include "count/register.h"
#include "share/protocol.h"

struct live_event {
	/* As in struct share_seat_event. */
	uint64_t index, base;
	/* The reading when the register held @base and the clock was at struct live's @ticks. */
	struct sonde_reading start;
	/* All ones if the event has a counter, and so gains running time. */
	uint64_t running_mask;
	/* What the caller was last told, on any path. */
	struct sonde_reading last;
};

struct live {
	/* The rest holds while the seat is at @sequence and the leader is alive. */
	const volatile struct share_seat *seat;
	const struct share_board *board;
	uint32_t sequence;
	/* 64 less the registers' width. */
	uint32_t unused_bits;

	/* ... and for less than @tick_limit from @ticks on. A limit of 0 turns the fast path off.
	 */
	uint64_t ticks, tick_limit;
	uint32_t tick_multiplier, tick_shift;
	uint64_t start_cpu_time_ns, last_cpu_time_ns;

	size_t count;
	struct live_event events[SHARE_EVENT_LIMIT];
};

/*
 * What a register has gained since it held @base, whatever the unused bits of either are, and also
 * across a wrap. The kernel reloads a register before it has gained half its range, so a gain of
 * more means that it has gone back, and that @base is out of date. A register that this thread may
 * not read can give 0, so that is never believed either.
 */
static inline bool live_gain(uint64_t value, uint64_t base, unsigned int unused_bits,
			     uint64_t *gain)
{
	int64_t shifted = (value - base) << unused_bits;

	*gain = (uint64_t)shifted >> unused_bits;
	return shifted >= 0 && value;
}

static inline bool live_is_current(const struct live *live)
{
	return live->seat->sequence == live->sequence && share_board_is_alive(live->board);
}

/*
 * False means that @readings are worthless. The seat changes only on this thread's CPU, while the
 * thread is interrupted, so the sequence lock needs no CPU barrier.
 */
__attribute__((always_inline)) static inline bool
live_sample(const struct live *live, uint64_t passed_ns, struct sonde_reading *restrict readings)
{
	const struct live_event *event = live->events, *end = event + live->count;

	/* Also beforehand, since the right to read the registers may have gone meanwhile. */
	if (unlikely(live->seat->sequence != live->sequence))
		return false;
	do {
		uint64_t value, gain = 0;

		if (likely(event->index && register_read(event->index, &value)) &&
		    unlikely(!live_gain(value, event->base, live->unused_bits, &gain)))
			return false;
		*readings++ = (struct sonde_reading){ event->start.count + gain,
						      event->start.enabled_ns + passed_ns,
						      event->start.running_ns +
							      (passed_ns & event->running_mask) };
	} while (++event != end);
	return likely(live_is_current(live));
}

__attribute__((always_inline)) static inline bool live_read(struct live *live,
							    struct sonde_reading *restrict readings)
{
	if (unlikely(!live->tick_limit))
		return false;

	uint64_t ticks = register_read_clock() - live->ticks;
	uint64_t passed_ns = ticks * live->tick_multiplier >> live->tick_shift;
	struct live_event *event = live->events, *end = event + live->count;

	if (unlikely(ticks >= live->tick_limit || !live_sample(live, passed_ns, readings)))
		return false;
	do
		event->last = *readings++;
	while (++event != end);
	live->last_cpu_time_ns = live->start_cpu_time_ns + passed_ns;
	return true;
}
