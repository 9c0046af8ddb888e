/* The PMUs that a machine describes in sysfs: their CPUs, their terms and their named events. */
#pragma once

#include "event/event.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

struct pmu {
	const char *name;
	uint32_t type;
	/* Empty means any. */
	struct cpu_set cpus;
	bool is_core;
	bool is_uncore;
	/* Filled by pmu_load_aliases(). */
	string_vec aliases;
	bool has_loaded_aliases;
};

/* Set @machine and zero the rest. It reads sysfs only when asked, and once. */
struct pmu_table {
	const struct machine *machine;
	VEC(struct pmu) pmus;
	size_t core_count;
	bool loaded;
	struct arena arena;
};

MUST_CHECK struct sonde_error *pmu_table_load(struct pmu_table *table);
void pmu_table_free(struct pmu_table *table);

/* big.LITTLE or Intel hybrid: each core type has a PMU of its own. */
static inline bool pmu_table_is_hybrid(const struct pmu_table *table)
{
	return table->core_count > 1;
}

/* Whether @name means @pmu. "imc" and "uncore_imc" mean uncore_imc_0, uncore_imc_1 and so on. */
bool pmu_matches(const struct pmu *pmu, const char *name);

MUST_CHECK struct sonde_error *pmu_load_aliases(struct pmu_table *table, struct pmu *pmu);

/* Yields sysfs's spelling of the event that @pmu calls @name in any case, or null. */
MUST_CHECK struct sonde_error *pmu_find_alias(struct pmu_table *table, struct pmu *pmu,
					      const char *name, const char **alias);

/* Ties @event to @pmu and its CPUs. Names are borrowed from @table. */
void pmu_bind(const struct pmu_table *table, const struct pmu *pmu, struct event *event);

/* Puts @value in the bits that @pmu has for @term. NOT_FOUND if it has no such term. */
MUST_CHECK struct sonde_error *pmu_set_term(const struct pmu_table *table, const struct pmu *pmu,
					    const char *term, uint64_t value,
					    struct perf_event_attr *attr);

/* Sets the scale and the unit that sysfs gives for @alias. */
MUST_CHECK struct sonde_error *pmu_read_unit(struct pmu_table *table, const struct pmu *pmu,
					     const char *alias, struct event *event);

/* The field of @attr called "config", "config1" or "config2"; null for any other @name. */
__u64 *pmu_config_field(struct perf_event_attr *attr, const char *name);
