/* Levels 1 and 2 of Intel's Top-down Microarchitecture Analysis, as of its version 5. */
#include "metric/method.h"

#define LOW_COUNTERS 0xf

/* The four shares of level 1 have 8 bits each, so their sum is not exactly the slots. */
#define SHARE(event)                                                              \
	"100 * 'topdown-" event "' / ('topdown-retiring' + 'topdown-bad-spec' + " \
	"'topdown-fe-bound' + 'topdown-be-bound')"
#define DROPPED "100 * INT_MISC.UOP_DROPPING / slots"
#define REST_OF_LEVEL_1 "max(100 - frontend_bound - backend_bound - retiring, 0)"

/* Each part of level 2 that is the rest of its parent, and two that older cores estimate alike. */
static const struct method_formula big_core_level_2[] = {
	{ "fetch_bandwidth", "max(frontend_bound - fetch_latency, 0)" },
	{ "machine_clears", "max(bad_speculation - branch_mispredicts, 0)" },
	{ "core_bound", "max(backend_bound - memory_bound, 0)" },
	{ "light_operations", "max(retiring - heavy_operations, 0)" },
	{ "branch_mispredicts", "bad_speculation * BR_MISP_RETIRED.ALL_BRANCHES / "
				"(BR_MISP_RETIRED.ALL_BRANCHES + MACHINE_CLEARS.COUNT)" },
	{ "memory_bound", "backend_bound * memory_stall_rate / backend_stall_rate" },
	{ "memory_stall_rate",
	  "(CYCLE_ACTIVITY.STALLS_MEM_ANY + EXE_ACTIVITY.BOUND_ON_STORES) / cycles" },
	{ "backend_stall_rate",
	  "(CYCLE_ACTIVITY.STALLS_TOTAL + EXE_ACTIVITY.BOUND_ON_STORES) / cycles + few_ports_rate" },
	{ "few_ports_rate",
	  "(EXE_ACTIVITY.1_PORTS_UTIL + retiring / 100 * EXE_ACTIVITY.2_PORTS_UTIL) / cycles" },
	{ 0 },
};

#define OF_SLOTS(events) "100 * (" events ") / cycles / slot_rate"

/*
 * With SMT, a thread has half of the slots while its sibling runs, and all of them otherwise. That
 * is Intel's form for measuring one thread. Its cycles of recovery are taken from the thread itself
 * and not as half of the core's, which only root may count and which is wrong beside an idle
 * sibling.
 */
static const struct method_formula skylake_formulas[] = {
	{ "slot_rate", "2 * (1 + CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE / CPU_CLK_UNHALTED.REF_XCLK) "
		       "if HYPERTHREADING_ON else 4" },
	{ "frontend_bound", OF_SLOTS("IDQ_UOPS_NOT_DELIVERED.CORE") },
	{ "bad_speculation",
	  OF_SLOTS("UOPS_ISSUED.ANY - UOPS_RETIRED.RETIRE_SLOTS + 4 * INT_MISC.RECOVERY_CYCLES") },
	{ "retiring", OF_SLOTS("UOPS_RETIRED.RETIRE_SLOTS") },
	{ "backend_bound", "100 - frontend_bound - bad_speculation - retiring" },
	{ "fetch_latency", OF_SLOTS("4 * IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE") },
	{ "heavy_operations",
	  OF_SLOTS("UOPS_RETIRED.RETIRE_SLOTS + UOPS_RETIRED.MACRO_FUSED - instructions") },
	{ 0 },
};

static const struct vendor_event skylake_events[] = {
	{ "BR_MISP_RETIRED.ALL_BRANCHES", "event=0xc5" },
	{ "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", "event=0x3c,umask=0x02" },
	{ "CPU_CLK_UNHALTED.REF_XCLK", "event=0x3c,umask=0x01" },
	{ "CYCLE_ACTIVITY.STALLS_MEM_ANY", "event=0xa3,umask=0x14,cmask=20" },
	{ "CYCLE_ACTIVITY.STALLS_TOTAL", "event=0xa3,umask=0x04,cmask=4" },
	{ "EXE_ACTIVITY.1_PORTS_UTIL", "event=0xa6,umask=0x02" },
	{ "EXE_ACTIVITY.2_PORTS_UTIL", "event=0xa6,umask=0x04" },
	{ "EXE_ACTIVITY.BOUND_ON_STORES", "event=0xa6,umask=0x40" },
	{ "IDQ_UOPS_NOT_DELIVERED.CORE", "event=0x9c,umask=0x01" },
	{ "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", "event=0x9c,umask=0x01,cmask=4" },
	{ "INT_MISC.RECOVERY_CYCLES", "event=0x0d,umask=0x01" },
	{ "MACHINE_CLEARS.COUNT", "event=0xc3,umask=0x01,cmask=1,edge" },
	{ "UOPS_ISSUED.ANY", "event=0x0e,umask=0x01" },
	{ "UOPS_RETIRED.MACRO_FUSED", "event=0xc2,umask=0x04" },
	{ "UOPS_RETIRED.RETIRE_SLOTS", "event=0xc2,umask=0x02" },
	{ 0 },
};

static const struct method_formula ice_lake_formulas[] = {
	{ "frontend_bound", SHARE("fe-bound") " - " DROPPED },
	{ "bad_speculation", REST_OF_LEVEL_1 },
	{ "backend_bound", SHARE("be-bound") " + 100 * 5 * INT_MISC.CLEARS_COUNT / slots" },
	{ "retiring", SHARE("retiring") },
	{ "fetch_latency", "100 * (5 * IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE - "
			   "INT_MISC.UOP_DROPPING) / slots" },
	{ "heavy_operations", "microcode_share + retiring * (UOPS_DECODED.DEC0 - "
			      "'UOPS_DECODED.DEC0:c1') / IDQ.MITE_UOPS" },
	{ "microcode_share", "100 * UOPS_RETIRED.SLOTS / UOPS_ISSUED.ANY * IDQ.MS_UOPS / slots" },
	{ 0 },
};

static const struct vendor_event ice_lake_events[] = {
	{ "BR_MISP_RETIRED.ALL_BRANCHES", "event=0xc5" },
	{ "CYCLE_ACTIVITY.STALLS_MEM_ANY", "event=0xa3,umask=0x14,cmask=20" },
	{ "CYCLE_ACTIVITY.STALLS_TOTAL", "event=0xa3,umask=0x04,cmask=4" },
	{ "EXE_ACTIVITY.1_PORTS_UTIL", "event=0xa6,umask=0x02" },
	{ "EXE_ACTIVITY.2_PORTS_UTIL", "event=0xa6,umask=0x04" },
	{ "EXE_ACTIVITY.BOUND_ON_STORES", "event=0xa6,umask=0x40,cmask=2" },
	{ "IDQ.MITE_UOPS", "event=0x79,umask=0x04", LOW_COUNTERS },
	{ "IDQ.MS_UOPS", "event=0x79,umask=0x30", LOW_COUNTERS },
	{ "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", "event=0x9c,umask=0x01,cmask=5" },
	{ "INT_MISC.CLEARS_COUNT", "event=0x0d,umask=0x01,cmask=1,edge" },
	{ "INT_MISC.UOP_DROPPING", "event=0x0d,umask=0x10" },
	{ "MACHINE_CLEARS.COUNT", "event=0xc3,umask=0x01,cmask=1,edge" },
	{ "UOPS_DECODED.DEC0", "event=0x56,umask=0x01", LOW_COUNTERS },
	{ "UOPS_ISSUED.ANY", "event=0x0e,umask=0x01" },
	{ "UOPS_RETIRED.SLOTS", "event=0xc2,umask=0x02" },
	{ 0 },
};

/* Golden Cove and Redwood Cove count uops that the front end drops as its own stalls. */
static const struct method_formula golden_cove_formulas[] = {
	{ "frontend_bound", SHARE("fe-bound") " - " DROPPED },
	{ "bad_speculation", REST_OF_LEVEL_1 },
	{ "fetch_latency", SHARE("fetch-lat") " - " DROPPED },
	{ 0 },
};

static const struct vendor_event golden_cove_events[] = {
	{ "INT_MISC.UOP_DROPPING", "event=0xad,umask=0x10" },
	{ 0 },
};

static const struct method_formula register_formulas[] = {
	{ "frontend_bound", SHARE("fe-bound") },
	{ "bad_speculation", SHARE("bad-spec") },
	{ "backend_bound", SHARE("be-bound") },
	{ "retiring", SHARE("retiring") },
	{ "fetch_latency", SHARE("fetch-lat") },
	{ "branch_mispredicts", SHARE("br-mispredict") },
	{ "memory_bound", SHARE("mem-bound") },
	{ "heavy_operations", SHARE("heavy-ops") },
	{ 0 },
};

#define ATOM_SHARE(event) "100 * TOPDOWN_" event " / (WIDTH * cycles)"

static const struct method_formula atom_formulas[] = {
	{ "frontend_bound", ATOM_SHARE("FE_BOUND.ALL") },
	{ "bad_speculation", ATOM_SHARE("BAD_SPECULATION.ALL") },
	{ "backend_bound", ATOM_SHARE("BE_BOUND.ALL") },
	{ "retiring", ATOM_SHARE("RETIRING.ALL") },
	{ "fetch_latency", ATOM_SHARE("FE_BOUND.FRONTEND_LATENCY") },
	{ "fetch_bandwidth", ATOM_SHARE("FE_BOUND.FRONTEND_BANDWIDTH") },
	{ "branch_mispredicts", ATOM_SHARE("BAD_SPECULATION.MISPREDICT") },
	{ "machine_clears", ATOM_SHARE("BAD_SPECULATION.MACHINE_CLEARS") },
	{ 0 },
};

static const struct method_formula gracemont_formulas[] = {
	{ "bad_speculation", "100 - frontend_bound - backend_bound - retiring" },
	{ 0 },
};

static const struct vendor_event atom_events[] = {
	{ "TOPDOWN_BAD_SPECULATION.ALL", "event=0x73" },
	{ "TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", "event=0x73,umask=0x03" },
	{ "TOPDOWN_BAD_SPECULATION.MISPREDICT", "event=0x73,umask=0x04" },
	{ "TOPDOWN_BE_BOUND.ALL", "event=0x74" },
	{ "TOPDOWN_FE_BOUND.ALL", "event=0x71" },
	{ "TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH", "event=0x71,umask=0x8d" },
	{ "TOPDOWN_FE_BOUND.FRONTEND_LATENCY", "event=0x71,umask=0x72" },
	{ "TOPDOWN_RETIRING.ALL", "event=0x72" },
	{ 0 },
};

static const struct vendor_event gracemont_events[] = {
	{ "TOPDOWN_RETIRING.ALL", "event=0xc2" },
	{ 0 },
};

static const struct vendor_event skymont_events[] = {
	{ "TOPDOWN_BE_BOUND.ALL", "event=0xa4,umask=0x02" },
	{ "TOPDOWN_FE_BOUND.ALL", "event=0x9c,umask=0x01" },
	{ "TOPDOWN_RETIRING.ALL", "event=0xc2,umask=0x02" },
	{ 0 },
};

static const struct topdown_method skylake = {
	.formulas = { skylake_formulas, big_core_level_2 },
	.events = { skylake_events },
	.counter_count = 4,
};

static const struct topdown_method ice_lake = {
	.formulas = { ice_lake_formulas, big_core_level_2 },
	.events = { ice_lake_events },
	.counter_count = 8,
};

static const struct topdown_method golden_cove = {
	.formulas = { golden_cove_formulas, register_formulas, big_core_level_2 },
	.events = { golden_cove_events },
	.counter_count = 8,
};

static const struct topdown_method lion_cove = {
	.formulas = { register_formulas, big_core_level_2 },
	.counter_count = 8,
};

static const struct topdown_method gracemont = {
	.formulas = { gracemont_formulas, atom_formulas },
	.events = { gracemont_events, atom_events },
	.width = 5,
	.counter_count = 6,
};

static const struct topdown_method crestmont = {
	.formulas = { atom_formulas },
	.events = { atom_events },
	.width = 6,
	.counter_count = 8,
};

static const struct topdown_method skymont = {
	.formulas = { atom_formulas },
	.events = { skymont_events, atom_events },
	.width = 8,
	.counter_count = 8,
};

/* The models are of family 6, and their list ends with 0. Darkmont counts as Skymont does. */
static const struct intel_generation {
	uint8_t models[8];
	const struct topdown_method *main, *atom, *low_power;
} generations[] = {
	{ { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6, 0x55 }, &skylake },
	{ { 0x7d, 0x7e, 0x6a, 0x6c, 0x8c, 0x8d, 0xa7 }, &ice_lake },
	/* Sapphire, Emerald and Granite Rapids. */
	{ { 0x8f, 0xcf, 0xad, 0xae }, &golden_cove },
	/* Alder and Raptor Lake; Meteor Lake; Lunar, Arrow and Panther Lake. */
	{ { 0x97, 0x9a, 0xb7, 0xba, 0xbf }, &golden_cove, &gracemont },
	{ { 0xaa, 0xac, 0xb5 }, &golden_cove, &crestmont },
	{ { 0xbd, 0xc5, 0xc6 }, &lion_cove, &skymont, &crestmont },
	{ { 0xcc, 0xd5, 0xe5 }, &lion_cove, &skymont },
	/* Alder Lake N; Sierra Forest and Grand Ridge; Clearwater Forest. */
	{ { 0xbe }, &gracemont },
	{ { 0xaf, 0xb6 }, &crestmont },
	{ { 0xdd }, &skymont },
};

static const struct intel_generation *find_generation(const struct cpu_model *cpu)
{
	for (size_t i = 0; cpu->family == 6 && i < ARRAY_SIZE(generations); i++)
		for (const uint8_t *model = generations[i].models; *model; model++)
			if (*model == cpu->model)
				return &generations[i];
	return NULL;
}

const struct topdown_method *intel_method(const struct cpu_model *cpu, const char *pmu,
					  bool has_level_2)
{
	const struct intel_generation *generation = find_generation(cpu);

	/* A later big core says all that is needed through the kernel's own names. */
	if (!generation)
		return has_level_2 ? &lion_cove : NULL;
	if (strcmp(pmu, "cpu_atom") == 0)
		return generation->atom;
	return strcmp(pmu, "cpu_lowpower") == 0 ? generation->low_power : generation->main;
}
