/* What metrics can be made of on one kind of core: definitions, events and counters. */
#pragma once

#include "event/vendor/tables.h"
#include "metric/builtin.h"
#include "metric/method.h"

/* An event that a formula names. */
struct core_event {
	const char *name;
	/* As -e takes it. */
	const char *text;
	/* "u", "k" or empty. @event lacks them. */
	const char *modifiers;
	struct event event;
	/* As in struct vendor_event, but 0 means that it needs none. */
	uint64_t counters;
	bool is_cycles;
	bool is_slots;
	/* It can be counted only in a group that slots leads. */
	bool needs_slots;
	/* It counts for both threads of the core. */
	bool is_core_wide;
};

struct core_type {
	struct core_types *all;
	/* Null for the entry that stands for the machine as a whole. */
	struct pmu *pmu;
	struct cpu_model cpu;
	/* Null if none is built in. */
	const struct topdown_method *method;
	VEC(struct vendor_metric) builtins;
	/* Those that have been asked for. */
	VEC(struct core_event *) events;
};

/* Set pmus.machine and zero the rest. It must not move once it is loaded. */
struct core_types {
	/* Its arena holds all that the types point to. */
	struct pmu_table pmus;
	struct vendor_tables vendor;
	VEC(struct core_type) list;
};

MUST_CHECK struct sonde_error *core_types_load(struct core_types *types);
void core_types_free(struct core_types *types);

/* The PMU's name if the machine has other core types, or else null. */
const char *core_type_label(const struct core_type *core);

/* Reads the vendor's files, if there are any. */
MUST_CHECK struct sonde_error *core_type_table(struct core_type *core,
					       const struct vendor_table **table);

/* A part of the method, which need not be a metric itself. Null if there is none. */
const char *core_type_formula(const struct core_type *core, const char *name);

/* @name may have Intel's suffixes, as in "ICACHE_DATA.STALLS:c1:e1". */
MUST_CHECK struct sonde_error *core_type_event(struct core_type *core, const char *name,
					       const struct core_event **event);
