#include "views/profile/sample_order.h"

static inline bool precedes(const struct profile_sample *a, const struct profile_sample *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns;
	return a->entry != b->entry ? a->entry < b->entry : a->period < b->period;
}

/*
 * A file's samples are nearly in order, so a merge sort that moves only the overlap of its halves
 * takes a fraction of qsort's time. @spare has room for half of them.
 */
static void sort_samples(struct profile_sample *samples, size_t count, struct profile_sample *spare)
{
	if (count < 2)
		return;

	size_t half = count / 2;
	struct profile_sample *right = samples + half, *end = samples + count;
	sort_samples(samples, half, spare);
	sort_samples(right, count - half, spare);
	if (!precedes(right, right - 1))
		return;

	struct profile_sample *out =
		samples + PARTITION_POINT(i, half, !precedes(right, &samples[i]));
	const struct profile_sample *left = spare, *left_end = spare + (right - out);
	memcpy(spare, out, (right - out) * sizeof(*out));
	while (left < left_end)
		*out++ = right < end && precedes(right, left) ? *right++ : *left++;
}

struct sonde_error *profile_order_samples(struct profile *profile)
{
	CLEANUP(freep)
	struct profile_sample *spare = calloc(profile->samples.count / 2 + 1, sizeof(*spare));

	if (!spare)
		return error_no_memory();
	sort_samples(profile->samples.items, profile->samples.count, spare);
	return NULL;
}
