#include "record/short_waits.h"

#define OLDEST_NS NS_PER_SECOND
/* Lengths within this factor count as equal. */
#define ALIKE 1.5

enum {
	MAX_SEEN = 32
};

struct sonde_error *short_waits_add(struct short_waits *waits, const struct seen_wait *wait)
{
	TRY(vec_resize(&waits->seen, MAX(waits->seen.count, waits->oldest + 1)));

	struct seen_wait *seen = &waits->seen.items[waits->oldest];

	waits->oldest = (waits->oldest + 1) % MAX_SEEN;
	seen->wait = wait->wait;
	seen->is_blocked = wait->is_blocked;
	seen->cause = wait->cause;
	return vec_splice(&seen->chain, 0, seen->chain.count, wait->chain.items, wait->chain.count);
}

static double difference(struct interval a, struct interval b)
{
	return (double)MAX(a.length_ns, b.length_ns) /
	       (double)MAX(MIN(a.length_ns, b.length_ns), 1);
}

const struct seen_wait *short_waits_lend(struct short_waits *waits, struct interval wait,
					 bool is_blocked)
{
	const struct seen_wait *best = NULL;

	for (size_t step = 1; step <= waits->seen.count; step++) {
		const struct seen_wait *seen =
			&waits->seen.items[(waits->last_lent + step) % waits->seen.count];

		if (seen->is_blocked != is_blocked ||
		    seen->wait.start_ns + OLDEST_NS < wait.start_ns)
			continue;
		if (!best || difference(seen->wait, wait) < difference(best->wait, wait))
			best = seen;
		if (difference(best->wait, wait) <= ALIKE)
			break;
	}
	if (!best)
		return NULL;
	waits->last_lent = best - waits->seen.items;
	return best;
}

void short_waits_free(struct short_waits *waits)
{
	vec_for_each (seen, &waits->seen)
		vec_free(&seen->chain);
	vec_free(&waits->seen);
	*waits = (struct short_waits){ 0 };
}
