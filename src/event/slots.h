/*
 * From Ice Lake on, Intel's big cores keep the top-down shares in one register, as fractions of the
 * `slots` counter. The kernel turns each into a count, but only in a group that `slots` leads.
 */
#pragma once

#include "event/pmu.h"

enum {
	SLOTS_CONFIG = 0x0400,
	/* topdown-retiring. Seven more follow, in the next unit masks. */
	FIRST_SHARE_CONFIG = 0x8000,
	SHARE_NUMBER_MASK = 0x0700,
};

/* These two go by the numbers alone, which mean something else on other CPUs. */
static inline bool attr_may_be_slots(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW && attr->config == SLOTS_CONFIG;
}

static inline bool attr_may_be_slots_share(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW &&
	       (attr->config & ~(uint64_t)SHARE_NUMBER_MASK) == FIRST_SHARE_CONFIG;
}

MUST_CHECK struct sonde_error *slots_are_offered(struct pmu_table *table, bool *offered);

/*
 * Regroups @list so that `slots` leads each such event. One that has to be added is a new request,
 * after the others, so that what the user named keeps its number.
 */
MUST_CHECK struct sonde_error *slots_lead_groups(struct pmu_table *table, struct event_list *list);
