#include "event/pmu.h"

#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"
#include "base/text.h"
#include "base/words.h"

static struct sonde_error *read_cpus(const struct pmu_table *table, struct pmu *pmu,
				     const char *file, bool *has_any)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(machine_allow_absent(
		machine_read(table->machine, &text, PMU_FOLDER "/%s/%s", pmu->name, file)));
	/* A few drivers write a hexadecimal mask here. Their events are tried on every CPU. */
	if (error_discard(cpu_set_parse(buffer_string(&text), &pmu->cpus)))
		pmu->cpus = (struct cpu_set){ 0 };
	*has_any = cpu_set_count(&pmu->cpus);
	return NULL;
}

static struct sonde_error *add_pmu(struct pmu_table *table, const char *name)
{
	struct pmu pmu = { .name = name };
	int64_t type = 0;

	TRY(machine_read_integer(table->machine, &type, PMU_FOLDER "/%s/type", name));
	pmu.type = type;
	TRY(read_cpus(table, &pmu, "cpus", &pmu.is_core));
	if (!pmu.is_core)
		TRY(read_cpus(table, &pmu, "cpumask", &pmu.is_uncore));
	pmu.is_core |= strcmp(name, "cpu") == 0;
	table->core_count += pmu.is_core;
	return vec_push(&table->pmus, pmu);
}

static struct sonde_error *allow_unreadable(struct sonde_error *error)
{
	if (!error || sonde_error_code(error) != SONDE_ERROR_PERMISSION)
		return machine_allow_absent(error);
	sonde_error_free(error);
	return NULL;
}

struct sonde_error *pmu_table_load(struct pmu_table *table)
{
	CLEANUP(vec_free) string_vec names = { 0 };

	if (table->loaded)
		return NULL;
	table->loaded = true;

	/* Generic events work without sysfs, which sandboxes leave out or forbid. */
	TRY(allow_unreadable(machine_list(table->machine, &table->arena, &names, PMU_FOLDER)));
	vec_for_each (name, &names)
		TRY(allow_unreadable(add_pmu(table, *name)));
	return NULL;
}

void pmu_table_free(struct pmu_table *table)
{
	vec_for_each (pmu, &table->pmus)
		vec_free(&pmu->aliases);
	vec_free(&table->pmus);
	arena_free(&table->arena);
}

static bool is_instance_of(const char *instance, const char *family)
{
	if (strncasecmp(instance, family, strlen(family)) != 0)
		return false;

	const char *suffix = instance + strlen(family);
	return !*suffix ||
	       (*suffix == '_' && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")]);
}

bool pmu_matches(const struct pmu *pmu, const char *name)
{
	static const char prefix[] = "uncore_";

	return is_instance_of(pmu->name, name) ||
	       (text_starts_with(pmu->name, prefix) &&
		is_instance_of(pmu->name + strlen(prefix), name));
}

struct sonde_error *pmu_load_aliases(struct pmu_table *table, struct pmu *pmu)
{
	CLEANUP(vec_free) string_vec files = { 0 };

	if (pmu->has_loaded_aliases)
		return NULL;
	pmu->has_loaded_aliases = true;
	TRY(machine_allow_absent(machine_list(table->machine, &table->arena, &files,
					      PMU_FOLDER "/%s/events", pmu->name)));
	vec_for_each (file, &files)
		if (!text_ends_with(*file, ".scale") && !text_ends_with(*file, ".unit") &&
		    !text_ends_with(*file, ".per-pkg") && !text_ends_with(*file, ".snapshot"))
			TRY(vec_push(&pmu->aliases, *file));
	return NULL;
}

struct sonde_error *pmu_find_alias(struct pmu_table *table, struct pmu *pmu, const char *name,
				   const char **alias)
{
	*alias = NULL;
	TRY(pmu_load_aliases(table, pmu));
	vec_for_each (candidate, &pmu->aliases)
		if (strcasecmp(*candidate, name) == 0)
			*alias = *candidate;
	return NULL;
}

void pmu_bind(const struct pmu_table *table, const struct pmu *pmu, struct event *event)
{
	event->pmu = pmu->name;
	event->cpus = pmu->cpus;
	event->on_one_core_type = pmu->is_core && pmu_table_is_hybrid(table);
	event->is_uncore = pmu->is_uncore;
}

__u64 *pmu_config_field(struct perf_event_attr *attr, const char *name)
{
	if (strcasecmp(name, "config") == 0)
		return &attr->config;
	if (strcasecmp(name, "config1") == 0)
		return &attr->config1;
	return strcasecmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* From "0-7,32-35" to those bits. */
static bool parse_mask(char *ranges, uint64_t *mask)
{
	uint64_t first, last;

	*mask = 0;
	for (char *range; (range = words_next(&ranges, ","));) {
		if (!words_parse_range(range, &first, &last) || last > 63)
			return false;
		*mask |= UINT64_MAX << first & UINT64_MAX >> (63 - last);
	}
	return *mask;
}

/* Spreads the bits of @value over those of @mask, lowest first. */
static uint64_t deposit(uint64_t value, uint64_t mask)
{
	uint64_t result = 0;

	for (; mask; mask &= mask - 1, value >>= 1)
		if (value & 1)
			result |= mask & -mask;
	return result;
}

struct sonde_error *pmu_set_term(const struct pmu_table *table, const struct pmu *pmu,
				 const char *term, uint64_t value, struct perf_event_attr *attr)
{
	CLEANUP(buffer_free) struct buffer format = { 0 };
	uint64_t mask;

	TRY(machine_read(table->machine, &format, PMU_FOLDER "/%s/format/%s", pmu->name, term));

	char *ranges = format.bytes.items;
	__u64 *field = ranges ? pmu_config_field(attr, words_next(&ranges, ":")) : NULL;
	if (!field || !parse_mask(ranges, &mask))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "%s keeps the term %s in bits that sonde does not know", pmu->name,
				 term);

	uint64_t largest = UINT64_MAX >> (64 - __builtin_popcountll(mask));
	if (value > largest)
		return error_new(SONDE_ERROR_USAGE, "%s is at most 0x%" PRIx64 " on %s", term,
				 largest, pmu->name);
	*field = (*field & ~mask) | deposit(value, mask);
	return NULL;
}

struct sonde_error *pmu_read_unit(struct pmu_table *table, const struct pmu *pmu, const char *alias,
				  struct event *event)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(machine_allow_absent(machine_read(table->machine, &text,
					      PMU_FOLDER "/%s/events/%s.scale", pmu->name, alias)));
	if (text.bytes.count && !parse_double(buffer_string(&text), &event->scale))
		return error_new(SONDE_ERROR_FORMAT, "the scale of %s/%s/ is not a number",
				 pmu->name, alias);
	TRY(machine_allow_absent(machine_read(table->machine, &text,
					      PMU_FOLDER "/%s/events/%s.unit", pmu->name, alias)));
	event->unit = arena_strdup(&table->arena, buffer_string(&text));
	return event->unit ? NULL : error_no_memory();
}
