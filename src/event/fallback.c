#include "event/fallback.h"

#include <errno.h>

/* What a recording can do without, each with the version of Linux that brought it. */
static const struct perf_event_attr optional_features[] = {
	{ .read_format = PERF_FORMAT_LOST },                                        /* 6.0 */
	{ .build_id = 1 },                                                          /* 5.12 */
	{ .sample_type = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE }, /* 5.11 */
	{ .text_poke = 1 },                                                         /* 5.9 */
	{ .cgroup = 1, .sample_type = PERF_SAMPLE_CGROUP },                         /* 5.7 */
	{ .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX },                      /* 5.7 */
	{ .ksymbol = 1, .bpf_event = 1 },                                           /* 5.1 */
	{ .namespaces = 1 },                                                        /* 4.12 */
	{ .sample_max_stack = UINT16_MAX },                                         /* 4.8 */
	{ .branch_sample_type =
		  PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES }, /* 4.5 */
	/* Any kernel knows this one, but PMUs that cannot tell guests apart refuse it. */
	{ .exclude_guest = 1 },
};

static const unsigned int ALL_FEATURES = (1U << ARRAY_SIZE(optional_features)) - 1;

/* @dropped has a bit for each optional feature. */
static struct perf_event_attr without(struct perf_event_attr attr, unsigned int dropped)
{
	for (size_t feature = 0; feature < ARRAY_SIZE(optional_features); feature++) {
		const uint8_t *bits = (const uint8_t *)&optional_features[feature];

		for (size_t i = 0; (dropped >> feature & 1) && i < sizeof(attr); i++)
			((uint8_t *)&attr)[i] &= ~bits[i];
	}
	return attr;
}

static bool is_not_understood(int result)
{
	return result == -EINVAL || result == -E2BIG || result == -EOPNOTSUPP;
}

static bool is_forbidden(int result)
{
	return result == -EACCES || result == -EPERM;
}

/*
 * The kernel does not say what it objects to. So try with no optional feature at all, and if that
 * helps, put back each one that it takes. Version numbers would miss what distributions backport.
 */
static int open_with_known_features(struct perf_event_attr *attr, fallback_attempt *attempt,
				    void *context)
{
	const struct perf_event_attr wanted = *attr;
	unsigned int dropped = ALL_FEATURES;
	int result = attempt(attr, context);

	if (!is_not_understood(result))
		return result;
	*attr = without(wanted, dropped);
	result = attempt(attr, context);
	if (result < 0)
		return result;
	close(result);
	for (unsigned int feature = 1; feature & ALL_FEATURES; feature <<= 1) {
		struct perf_event_attr richer = without(wanted, dropped & ~feature);

		if (memcmp((const void *)&richer, (const void *)attr, sizeof(richer)) == 0)
			continue;

		CLEANUP(closep) int fd = attempt(&richer, context);
		if (fd >= 0) {
			dropped &= ~feature;
			*attr = richer;
		}
	}
	return attempt(attr, context);
}

static int open_with_best_precision(const struct event *event, struct perf_event_attr *attr,
				    fallback_attempt *attempt, void *context)
{
	for (struct perf_event_attr wanted = *attr;; wanted.precise_ip--) {
		*attr = wanted;

		int result = open_with_known_features(attr, attempt, context);
		if (result >= 0 || !event->precise_max || !wanted.precise_ip)
			return result;
	}
}

int fallback_open(const struct event *event, struct perf_event_attr *attr,
		  fallback_attempt *attempt, void *context)
{
	struct perf_event_attr user_only = *attr;
	int result = open_with_best_precision(event, attr, attempt, context);

	if (!is_forbidden(result) || !event->user_only_name || attr->exclude_kernel)
		return result;
	user_only.exclude_kernel = user_only.exclude_hv = 1;

	int user_result = open_with_best_precision(event, &user_only, attempt, context);
	/* For a PMU that cannot leave the kernel out, permission is what is missing. */
	if (is_not_understood(user_result) && event->attr.type >= PERF_TYPE_MAX &&
	    !event->on_one_core_type)
		return result;
	*attr = user_only;
	return user_result;
}
