#include "count/scale.h"

/*
 * The counters of different core types are started and read one after another, so their times never
 * add up exactly. A gap of up to one part in this many is put down to that.
 */
enum {
	CORE_TYPE_SKEW_PARTS = 200
};

/* 32-bit machines have no 128-bit type. */
struct wide {
	uint64_t high;
	uint64_t low;
};

static struct wide wide_multiply(uint64_t a, uint64_t b)
{
	uint64_t a_low = (uint32_t)a, a_high = a >> 32;
	uint64_t b_low = (uint32_t)b, b_high = b >> 32;
	uint64_t first = a_high * b_low + (a_low * b_low >> 32);
	uint64_t second = a_low * b_high + (uint32_t)first;

	return (struct wide){ a_high * b_high + (first >> 32) + (second >> 32), a * b };
}

/* Long division. The quotient's bits enter @low as the dividend's leave it. */
static uint64_t wide_divide(struct wide number, uint64_t divisor)
{
	if (number.high >= divisor)
		return UINT64_MAX;
	if (!number.high)
		return number.low / divisor;

	for (int bit = 0; bit < 64; bit++) {
		bool carry = number.high >> 63;

		number.high = number.high << 1 | number.low >> 63;
		number.low <<= 1;
		if (carry || number.high >= divisor) {
			number.high -= divisor;
			number.low |= 1;
		}
	}
	return number.low;
}

uint64_t scale_ratio(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return wide_divide(wide_multiply(value, numerator), denominator);
}

static void add_saturating(uint64_t *sum, uint64_t more)
{
	if (__builtin_add_overflow(*sum, more, sum))
		*sum = UINT64_MAX;
}

static uint64_t advance(uint64_t *last, uint64_t now)
{
	uint64_t step = now > *last ? now - *last : 0;

	*last += step;
	return step;
}

struct sonde_reading reading_advance(struct sonde_reading *last, struct sonde_reading now)
{
	return (struct sonde_reading){ advance(&last->count, now.count),
				       advance(&last->enabled_ns, now.enabled_ns),
				       advance(&last->running_ns, now.running_ns) };
}

void reading_add(struct sonde_reading *sum, struct sonde_reading more)
{
	add_saturating(&sum->count, more.count);
	add_saturating(&sum->enabled_ns, more.enabled_ns);
	add_saturating(&sum->running_ns, more.running_ns);
}

struct sonde_count scale_none(struct sonde_reading interval)
{
	uint64_t enabled_ns = MAX(interval.enabled_ns, interval.running_ns);

	return (struct sonde_count){ .value = interval.count,
				     .raw = interval.count,
				     .enabled_ns = enabled_ns,
				     .running_ns = interval.running_ns,
				     .unestimated_ns = enabled_ns - interval.running_ns };
}

struct sonde_count scale_interval(struct sonde_reading interval)
{
	struct sonde_count count = scale_none(interval);

	if (count.running_ns && count.unestimated_ns) {
		count.value = scale_ratio(count.raw, count.enabled_ns, count.running_ns);
		count.unestimated_ns = 0;
	}
	return count;
}

void scale_share_core_types(struct sonde_reading *intervals, size_t count)
{
	uint64_t enabled_ns = UINT64_MAX;
	uint64_t running_ns = 0;

	for (size_t i = 0; i < count; i++) {
		enabled_ns = MIN(enabled_ns, intervals[i].enabled_ns);
		add_saturating(&running_ns, intervals[i].running_ns);
	}
	if (running_ns >= enabled_ns - enabled_ns / CORE_TYPE_SKEW_PARTS)
		enabled_ns = running_ns;
	for (size_t i = 0; i < count; i++)
		intervals[i].enabled_ns =
			running_ns ? scale_ratio(intervals[i].running_ns, enabled_ns, running_ns)
				   : enabled_ns / count;
}

void count_add(struct sonde_count *sum, struct sonde_count more)
{
	add_saturating(&sum->value, more.value);
	add_saturating(&sum->raw, more.raw);
	add_saturating(&sum->enabled_ns, more.enabled_ns);
	add_saturating(&sum->running_ns, more.running_ns);
	add_saturating(&sum->unestimated_ns, more.unestimated_ns);
}

double count_running_share(const struct sonde_count *count)
{
	return count->enabled_ns ? (double)count->running_ns / (double)count->enabled_ns : 1;
}
