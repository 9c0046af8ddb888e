/*
 * The built-in formulas. A formula's own events are counted in one group, while another formula
 * that it names has a group to itself. So one with more events than counters is written in parts,
 * each of which is a ratio.
 */
#pragma once

#include "event/vendor/table.h"

struct method_formula {
	const char *name;
	const char *formula;
};

enum {
	METHOD_LIST_LIMIT = 3
};

/* How one kind of core is analysed from the top down. Each list ends with a zeroed entry. */
struct topdown_method {
	/* Where two of these define a name, the earlier one counts. */
	const struct method_formula *formulas[METHOD_LIST_LIMIT];
	/* Those that the event layer has no name for. */
	const struct vendor_event *events[METHOD_LIST_LIMIT];
	/* The constant WIDTH: how many slots a cycle has. */
	unsigned int width;
	/* How many programmable counters a thread has. */
	unsigned int counter_count;
	/* Its shares are of cycles, and none of them stands for useful work. */
	bool lacks_slots;
};

/* Null for a core that is not known. @has_level_2 tells whether sysfs has topdown-heavy-ops. */
const struct topdown_method *intel_method(const struct cpu_model *cpu, const char *pmu,
					  bool has_level_2);
const struct topdown_method *amd_method(const struct cpu_model *cpu);
const struct topdown_method *arm_method(const struct cpu_model *cpu);
