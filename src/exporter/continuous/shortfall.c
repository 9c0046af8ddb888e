#include "exporter/continuous/shortfall.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* What went missing before this is not made up, as it would swell a minute that did not have it. */
#define ARREARS_NS (60 * NS_PER_SECOND)

enum {
	STANDARD_DEVIATIONS = 4,
	LEAST_PERIODS = 2,
	/* Evidence is dropped below this share, so that a long sound run hides no sudden fault. */
	LEAST_PERCENT = 1,
	/* A shortfall is over if it does not show again in so many times what it took last. */
	PATIENCE = 3,
};

/* Samples vary most for a job of brief bursts, and then as a Poisson count does. */
static bool is_beyond_chance(const struct shortfall_evidence *evidence,
			     const struct shortfall_interval *interval)
{
	double period_ns = (double)interval->period_ns;

	return (double)(evidence->missing_ns - interval->slack_ns) >
	       STANDARD_DEVIATIONS * sqrt((double)evidence->counted_ns * period_ns) +
		       LEAST_PERIODS * period_ns;
}

static int64_t recent_part(const struct shortfall_evidence *evidence, uint64_t now_ns)
{
	uint64_t length_ns = MAX(now_ns - evidence->start_ns, ARREARS_NS);

	return (int64_t)((double)evidence->missing_ns * ((double)ARREARS_NS / (double)length_ns));
}

uint64_t shortfall_add(struct shortfall *shortfall, const struct shortfall_interval *interval)
{
	struct shortfall_evidence *evidence = &shortfall->evidence;
	int64_t counted_ns = MAX(interval->counted_ns, 0);
	int64_t missing_ns = interval->counted_ns - interval->sampled_ns;
	bool was_established = shortfall->established_ns > 0;

	if (!evidence->counted_ns)
		evidence->start_ns = interval->start_ns;
	evidence->counted_ns += counted_ns;
	evidence->missing_ns += missing_ns;
	shortfall->owed_ns = was_established ? shortfall->owed_ns + missing_ns : 0;
	shortfall->established_ns = MAX(shortfall->established_ns - counted_ns, 0);

	bool is_slight = evidence->missing_ns <= evidence->counted_ns / 100 * LEAST_PERCENT;
	bool is_proven = !is_slight && is_beyond_chance(evidence, interval);

	if (is_proven && !was_established)
		shortfall->owed_ns = recent_part(evidence, interval->end_ns);
	if (is_proven)
		shortfall->established_ns = PATIENCE * evidence->counted_ns;
	/* What has been made up must not count as evidence for a later start. */
	if (is_slight || is_proven || (was_established && !shortfall->established_ns))
		*evidence = (struct shortfall_evidence){ 0 };
	return shortfall->owed_ns >= (int64_t)interval->period_ns ? TAKE(shortfall->owed_ns) : 0;
}
