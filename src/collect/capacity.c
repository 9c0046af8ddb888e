#include "collect/capacity.h"

#include "base/clock.h"

/* Each try that fails loses samples, so the next one waits twice as long. */
#define FIRST_PAUSE_NS NS_PER_SECOND
#define LONGEST_PAUSE_NS (256 * NS_PER_SECOND)

void capacity_note_overload(struct capacity *capacity, double load, uint64_t now_ns)
{
	double halved = MAX(load / 2, CAPACITY_LEAST);

	capacity->lowered = MIN(capacity_at(capacity, now_ns), halved);
	if (!capacity->pause_ns || now_ns >= capacity->retry_ns + LONGEST_PAUSE_NS)
		capacity->pause_ns = FIRST_PAUSE_NS;
	else if (now_ns >= capacity->retry_ns)
		capacity->pause_ns = MIN(2 * capacity->pause_ns, LONGEST_PAUSE_NS);
	capacity->retry_ns = now_ns + capacity->pause_ns;
}
