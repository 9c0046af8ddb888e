#include "cli/flight_flags.h"

#include <ctype.h>

#include "base/parse.h"

/* Records are written, and their times known, in steps of about this. */
#define SHORTEST_NS (100 * NS_PER_MS)

static struct sonde_error *parse_span(const char *value, void *field)
{
	uint64_t *span_ns = field;

	if (!parse_duration(value, NS_PER_SECOND, span_ns) || *span_ns < SHORTEST_NS)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a time of 100ms or more", value);
	return NULL;
}

/* As in perf, a unit tells a size from a time, and 5m is minutes where 5M is megabytes. */
static struct sonde_error *parse_switch(const char *value, void *field)
{
	const char *last = *value ? strchr(value, '\0') - 1 : "?";
	struct flight_plan *plan = field;

	plan->switches = true;
	if (strcmp(value, "signal") == 0)
		return NULL;
	if (strchr("smhd", *last))
		return parse_span(value, &plan->switch_ns);
	if (isdigit((unsigned char)*last) || !parse_size(value, &plan->switch_bytes) ||
	    !plan->switch_bytes)
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not a size such as 100M, a time such as 5m, or signal",
				 value);
	return NULL;
}

const struct flag flight_flags[] = {
	{ 0, "last", "TIME", FLAG_CUSTOM, offsetof(struct flight_plan, last_ns),
	  "keep this much in memory; write it on SIGUSR2 and at the end", .parse = parse_span },
	{ 0, "switch-output", "WHEN", FLAG_CUSTOM, 0,
	  "start a new file at a size (100M), after a time (5m), or on SIGUSR2 (signal)",
	  .parse = parse_switch },
	{ 0, "switch-max-files", "N", FLAG_UINT, offsetof(struct flight_plan, max_files),
	  "keep only this run's latest N files FILE.TIMESTAMP" },
	{ 0 },
};

struct sonde_error *flight_flags_check(const struct flight_plan *plan)
{
	if (plan->last_ns && plan->switches)
		return error_new(SONDE_ERROR_USAGE,
				 "--last and --switch-output cannot be combined\n"
				 "with --last alone, SIGUSR2 writes a file");
	if (plan->max_files && !flight_is_planned(plan))
		return error_new(SONDE_ERROR_USAGE,
				 "--switch-max-files needs --switch-output or --last");
	return NULL;
}
