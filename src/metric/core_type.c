#include "metric/core_type.h"

#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"
#include "base/words.h"
#include "event/generic.h"
#include "event/resolve.h"
#include "event/slots.h"

enum {
	INTEL_CYCLES = 0x3c,
	INTEL_INSTRUCTIONS = 0xc0,
	INTEL_ANY_THREAD = 1 << 21,
	ARM_CYCLES = 0x11,
};

void core_types_free(struct core_types *types)
{
	vec_for_each (core, &types->list) {
		vec_free(&core->builtins);
		vec_free(&core->events);
	}
	vec_free(&types->list);
	vendor_tables_free(&types->vendor);
	pmu_table_free(&types->pmus);
}

const char *core_type_label(const struct core_type *core)
{
	return core->pmu && pmu_table_is_hybrid(&core->all->pmus) ? core->pmu->name : NULL;
}

const char *core_type_formula(const struct core_type *core, const char *name)
{
	for (size_t i = 0; core->method && i < METHOD_LIST_LIMIT; i++)
		for (const struct method_formula *part = core->method->formulas[i];
		     part && part->name; part++)
			if (strcmp(part->name, name) == 0)
				return part->formula;
	return NULL;
}

static struct sonde_error *add_builtins(struct core_type *core, const struct vendor_metric *metrics)
{
	for (; metrics->name; metrics++)
		TRY(vec_push(&core->builtins, *metrics));
	return NULL;
}

static struct sonde_error *add_method(struct core_type *core)
{
	const char *level_2;

	TRY(cpu_model_read(core->all->pmus.machine, &core->pmu->cpus, &core->cpu));
	TRY(pmu_find_alias(&core->all->pmus, core->pmu, "topdown-heavy-ops", &level_2));
	if (core->cpu.vendor == CPU_INTEL)
		core->method = intel_method(&core->cpu, core->pmu->name, level_2);
	else if (core->cpu.vendor == CPU_AMD)
		core->method = amd_method(&core->cpu);
	else if (core->cpu.vendor == CPU_ARM)
		core->method = arm_method(&core->cpu);

	for (const struct topdown_node *node = topdown_nodes; node < topdown_nodes + TOPDOWN_NODES;
	     node++) {
		const char *formula = core_type_formula(core, node->name);

		if (formula)
			TRY(vec_push(
				&core->builtins,
				(struct vendor_metric){ node->name, formula,
							core->method->lacks_slots ? "% of cycles"
										  : "% of slots",
							node->parent ? "TopdownL2" : "TopdownL1",
							node->description }));
	}
	return NULL;
}

struct sonde_error *core_types_load(struct core_types *types)
{
	TRY(pmu_table_load(&types->pmus));
	vec_for_each (pmu, &types->pmus.pmus) {
		if (!pmu->is_core)
			continue;
		TRY(vec_push(&types->list, (struct core_type){ types, pmu }));
		TRY(add_method(vec_last(&types->list)));
		TRY(add_builtins(vec_last(&types->list), hardware_metrics));
	}
	TRY(vec_push(&types->list, (struct core_type){ types }));
	/* Generic events may work where sysfs is hidden. */
	if (!types->pmus.core_count)
		TRY(add_builtins(vec_last(&types->list), hardware_metrics));
	return add_builtins(vec_last(&types->list), software_metrics);
}

struct sonde_error *core_type_table(struct core_type *core, const struct vendor_table **table)
{
	static const struct vendor_table empty;

	*table = &empty;
	return core->pmu ? vendor_tables_get(&core->all->vendor, &core->all->pmus, core->pmu, table)
			 : NULL;
}

/* What Intel's metrics call the events that the kernel makes of the top-down register. */
static const char *kernel_name(const char *name)
{
	static const char *const names[][2] = {
		{ "TOPDOWN.SLOTS", "slots" },
		{ "PERF_METRICS.RETIRING", "topdown-retiring" },
		{ "PERF_METRICS.BAD_SPECULATION", "topdown-bad-spec" },
		{ "PERF_METRICS.FRONTEND_BOUND", "topdown-fe-bound" },
		{ "PERF_METRICS.BACKEND_BOUND", "topdown-be-bound" },
		{ "PERF_METRICS.HEAVY_OPERATIONS", "topdown-heavy-ops" },
		{ "PERF_METRICS.BRANCH_MISPREDICTS", "topdown-br-mispredict" },
		{ "PERF_METRICS.FETCH_LATENCY", "topdown-fetch-lat" },
		{ "PERF_METRICS.MEMORY_BOUND", "topdown-mem-bound" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(names[i][0], name) == 0)
			return names[i][1];
	return name;
}

static const struct vendor_event *method_event(const struct topdown_method *method,
					       const char *name)
{
	for (size_t i = 0; method && i < METHOD_LIST_LIMIT; i++)
		for (const struct vendor_event *event = method->events[i]; event && event->name;
		     event++)
			if (strcmp(event->name, name) == 0)
				return event;
	return NULL;
}

/* Its terms are null if nothing here can define it. */
static struct sonde_error *find_definition(struct core_type *core, const char *name,
					   struct vendor_event *definition)
{
	const struct vendor_event *builtin = method_event(core->method, name);
	const struct vendor_table *table;
	const char *alias = NULL;
	uint64_t config;
	uint32_t type;

	if (builtin) {
		*definition = *builtin;
		return NULL;
	}
	*definition = (struct vendor_event){ name, name };
	if (core->pmu)
		TRY(pmu_find_alias(&core->all->pmus, core->pmu, name, &alias));
	if (alias || generic_find(name, &type, &config))
		return NULL;
	TRY(core_type_table(core, &table));

	const struct vendor_event *tabled = vendor_table_find(table, name);
	definition->terms = tabled ? name : NULL;
	definition->counters = tabled ? tabled->counters : 0;
	return NULL;
}

static struct sonde_error *apply_suffix(const char *suffix, struct buffer *terms,
					const char **modifiers)
{
	static const char *const numbered[][2] = {
		{ "c", "cmask" }, { "e", "edge" }, { "i", "inv" },
		{ "u", "umask" }, { "eq", "eq" },  { "ocr_msr_val=", "config1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbered); i++) {
		uint64_t value;

		if (text_starts_with(suffix, numbered[i][0]) &&
		    parse_u64(suffix + strlen(numbered[i][0]), &value)) {
			buffer_printf(terms, ",%s=%" PRIu64, numbered[i][1], value);
			return NULL;
		}
	}
	if (strcasecmp(suffix, "sup") == 0)
		*modifiers = "k";
	else if (strcasecmp(suffix, "user") == 0)
		*modifiers = "u";
	else if (strcmp(suffix, "perf_metrics") != 0)
		return error_new(SONDE_ERROR_UNSUPPORTED, "sonde cannot count an event with :%s",
				 suffix);
	return NULL;
}

static struct sonde_error *explain_missing(const char *name)
{
	if (strcmp(name, "slots") == 0 || text_starts_with(name, "topdown-"))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the kernel does not offer %s, as is usual in a virtual machine",
				 name);
	if (text_starts_with(name, "UNC_"))
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it needs %s, and metrics cannot use uncore events", name);
	return error_new(SONDE_ERROR_UNSUPPORTED, "it needs %s, which is no event of this core",
			 name);
}

/* Sets the text, and the counters as far as a table tells them. */
static struct sonde_error *spell(struct core_type *core, struct core_event *event)
{
	struct arena *arena = &core->all->pmus.arena;
	CLEANUP(buffer_free) struct buffer terms = { 0 };
	char *suffixes = arena_strdup(arena, event->name);
	const char *label = core_type_label(core);
	struct vendor_event definition;

	if (!suffixes)
		return error_no_memory();

	const char *name = kernel_name(words_next(&suffixes, ":"));
	TRY(find_definition(core, name, &definition));
	if (!definition.terms)
		return explain_missing(name);
	event->counters = definition.counters;
	event->modifiers = "";
	for (const char *suffix; (suffix = words_next(&suffixes, ":"));)
		TRY(apply_suffix(suffix, &terms, &event->modifiers));
	if (!core->pmu)
		event->text = name;
	else
		event->text = arena_printf(arena, "%s/%s%s,name='%s%s%s%s'/%s", core->pmu->name,
					   definition.terms, buffer_string(&terms), label ?: "",
					   label ? "/" : "", event->name, label ? "/" : "",
					   event->modifiers);
	return event->text ? buffer_check(&terms) : error_no_memory();
}

static struct sonde_error *resolve(struct core_type *core, struct core_event *event)
{
	CLEANUP(vec_free) event_vec resolved = { 0 };
	struct group_syntax group = { 0 };
	const char *text = event->text;
	struct sonde_error *error = syntax_next_group(&text, &core->all->pmus.arena, &group);

	if (!error)
		error = event_resolve(&core->all->pmus, &core->all->vendor, group.members.items,
				      &resolved);
	vec_free(&group.members);
	TRY_WRAP(error, "%s", event->name);
	event->event = resolved.items[0];
	return NULL;
}

static uint64_t programmable_counters(const struct core_type *core)
{
	/* Too low a guess costs only a group that is split for nothing. */
	unsigned int count = core->cpu.vendor == CPU_ARM ? 6 : 4;

	return (UINT64_C(1) << (core->method ? core->method->counter_count : count)) - 1;
}

static bool is_event(const struct perf_event_attr *attr, uint64_t generic, uint64_t raw)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return (attr->config & PERF_HW_EVENT_MASK) == generic;
	return attr->type != PERF_TYPE_HW_CACHE && attr->config == raw;
}

static void choose_intel_counters(const struct core_type *core, struct core_event *event)
{
	struct perf_event_attr attr = event->event.attr;

	event->is_core_wide = attr.type == PERF_TYPE_RAW && (attr.config & INTEL_ANY_THREAD);
	event->is_slots = attr_may_be_slots(&attr);
	event->needs_slots = attr_may_be_slots_share(&attr);
	attr.config &= ~(uint64_t)INTEL_ANY_THREAD;
	event->is_cycles = is_event(&attr, PERF_COUNT_HW_CPU_CYCLES, INTEL_CYCLES);
	if (event->is_cycles)
		event->counters = programmable_counters(core) | FIXED_COUNTER(1);
	else if (is_event(&attr, PERF_COUNT_HW_INSTRUCTIONS, INTEL_INSTRUCTIONS))
		event->counters = programmable_counters(core) | FIXED_COUNTER(0);
	else if (event->is_slots)
		event->counters = FIXED_COUNTER(3);
	else if (event->needs_slots)
		event->counters = 0;
}

static void choose_counters(const struct core_type *core, struct core_event *event)
{
	const struct perf_event_attr *attr = &event->event.attr;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return;
	event->counters = event->counters ?: programmable_counters(core);
	if (core->cpu.vendor == CPU_INTEL) {
		choose_intel_counters(core, event);
	} else if (core->cpu.vendor == CPU_ARM &&
		   is_event(attr, PERF_COUNT_HW_CPU_CYCLES, ARM_CYCLES)) {
		event->is_cycles = true;
		event->counters |= FIXED_COUNTER(0);
	}
}

struct sonde_error *core_type_event(struct core_type *core, const char *name,
				    const struct core_event **event)
{
	struct arena *arena = &core->all->pmus.arena;

	vec_for_each (known, &core->events) {
		if (strcmp((*known)->name, name) == 0) {
			*event = *known;
			return NULL;
		}
	}

	struct core_event *made = arena_alloc(arena, sizeof(*made));
	if (!made || !(made->name = arena_strdup(arena, name)))
		return error_no_memory();
	TRY(spell(core, made));
	TRY(resolve(core, made));
	choose_counters(core, made);
	*event = made;
	return vec_push(&core->events, made);
}
