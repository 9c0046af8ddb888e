#include "event/memory.h"

#include "event/pmu.h"

#define AMD_PMU "ibs_op"

struct chooser {
	struct pmu_table table;
	const struct memory_event_options *options;
	struct buffer *events;
};

static void chooser_free(struct chooser *chooser)
{
	pmu_table_free(&chooser->table);
}

static bool pmu_has(const struct chooser *chooser, const struct pmu *pmu, const char *file)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };

	return !error_discard(machine_read(chooser->table.machine, &content, PMU_FOLDER "/%s/%s",
					   pmu->name, file));
}

static const struct pmu *find_pmu(const struct chooser *chooser, const char *family)
{
	vec_for_each (pmu, &chooser->table.pmus)
		if (pmu_matches(pmu, family))
			return pmu;
	return NULL;
}

static void start_event(struct buffer *events)
{
	buffer_append_string(events, events->bytes.count ? "," : "");
}

/* Since Sapphire Rapids, loads have a data source only in a group that a helper event leads. */
static void add_loads(const struct chooser *chooser, const struct pmu *pmu)
{
	bool needs_helper = pmu_has(chooser, pmu, "events/mem-loads-aux");
	struct buffer *events = chooser->events;

	start_event(events);
	if (needs_helper)
		buffer_printf(events, "{%s/mem-loads-aux/,", pmu->name);
	buffer_printf(events, "%s/mem-loads", pmu->name);
	if (pmu_has(chooser, pmu, "format/ldlat"))
		buffer_printf(events, ",ldlat=%u", chooser->options->min_load_cycles);
	buffer_printf(events, "/%sP%s", needs_helper ? "}:" : "", chooser->options->levels);
}

static void add_core_events(const struct chooser *chooser, const struct pmu *pmu,
			    struct notes *notes)
{
	if (!pmu_has(chooser, pmu, "events/mem-loads")) {
		notes_warn(notes, "%s has no mem-loads event, so its cores are not sampled",
			   pmu->name);
		return;
	}
	add_loads(chooser, pmu);
	if (pmu_has(chooser, pmu, "events/mem-stores"))
		buffer_printf(chooser->events, ",%s/mem-stores/P%s", pmu->name,
			      chooser->options->levels);
	else
		notes_warn(notes, "%s has no mem-stores event, so only loads are sampled",
			   pmu->name);
}

/* IBS cannot tell the kernel from user space; newer kernels do that for it. */
static struct sonde_error *add_amd_event(const struct chooser *chooser, const struct pmu *pmu)
{
	bool can_filter = pmu_has(chooser, pmu, "format/swfilt");

	if (*chooser->options->levels && !can_filter)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "this kernel's " AMD_PMU
				 " has no swfilt term, so it cannot sample only "
				 "user space or only the kernel");
	buffer_printf(chooser->events, AMD_PMU "/%s/%s", can_filter ? "swfilt=1" : "",
		      chooser->options->levels);
	return NULL;
}

static const char *explain_absence(const struct chooser *chooser)
{
	if (find_pmu(chooser, "arm_spe"))
		return "it has Arm SPE, whose traces sonde does not decode";
	if (!chooser->table.core_count)
		return "it has no hardware PMU, as is usual in a virtual machine";
	return "its PMU has no mem-loads event (Intel PEBS), and there is no " AMD_PMU
	       " (AMD IBS)\n"
	       "virtual machines usually hide these, and on some AMD machines the firmware turns IBS off";
}

struct sonde_error *memory_events_choose(const struct machine *machine,
					 const struct memory_event_options *options,
					 struct notes *notes, struct buffer *events)
{
	CLEANUP(chooser_free) struct chooser chooser = { { machine }, options, events };
	bool has_loads = false;

	TRY(pmu_table_load(&chooser.table));
	const struct pmu *amd = find_pmu(&chooser, AMD_PMU);
	if (amd)
		return add_amd_event(&chooser, amd) ?: buffer_check(events);

	vec_for_each (pmu, &chooser.table.pmus)
		has_loads |= pmu->is_core && pmu_has(&chooser, pmu, "events/mem-loads");
	if (!has_loads)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the machine cannot sample memory accesses: %s",
				 explain_absence(&chooser));
	vec_for_each (pmu, &chooser.table.pmus)
		if (pmu->is_core)
			add_core_events(&chooser, pmu, notes);
	return buffer_check(events);
}
