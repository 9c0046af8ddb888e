/*
 * Stage 1 of the top-down method in Arm's telemetry specifications for Neoverse. The cores differ
 * in where the slots of a pipeline flush are counted, from which they are moved to bad speculation.
 */
#include "metric/method.h"

#define OF_SLOTS(slots) "100 * (" slots ") / (WIDTH * CPU_CYCLES)"
#define OF_CYCLES(cycles) "100 * " cycles " / CPU_CYCLES"
#define RETIRING(stalls) "(100 - " OF_SLOTS(stalls) ") * OP_RETIRED / OP_SPEC"
#define DISCARDED(stalls) "(100 - " OF_SLOTS(stalls) ") * (1 - OP_RETIRED / OP_SPEC)"

static const struct method_formula n1_formulas[] = {
	{ "frontend_bound", OF_CYCLES("STALL_FRONTEND") },
	{ "backend_bound", OF_CYCLES("STALL_BACKEND") },
	{ 0 },
};

static const struct method_formula v1_formulas[] = {
	{ "frontend_bound", OF_SLOTS("STALL_SLOT_FRONTEND") " - " OF_CYCLES("4 * BR_MIS_PRED") },
	{ "bad_speculation", DISCARDED("STALL_SLOT") " + " OF_CYCLES("4 * BR_MIS_PRED") },
	{ "backend_bound", OF_SLOTS("STALL_SLOT_BACKEND") },
	{ "retiring", RETIRING("STALL_SLOT") },
	{ 0 },
};

static const struct method_formula n2_v2_formulas[] = {
	{ "frontend_bound", OF_SLOTS("STALL_SLOT_FRONTEND") " - " OF_CYCLES("BR_MIS_PRED") },
	{ "backend_bound", OF_SLOTS("STALL_SLOT_BACKEND") " - " OF_CYCLES("3 * BR_MIS_PRED") },
	{ 0 },
};

/* Before r0p3, N2 counts one stalled slot too many in every cycle. */
static const struct method_formula early_n2_formulas[] = {
	{ "frontend_bound",
	  OF_SLOTS("STALL_SLOT_FRONTEND - CPU_CYCLES") " - " OF_CYCLES("BR_MIS_PRED") },
	{ "bad_speculation",
	  DISCARDED("STALL_SLOT - CPU_CYCLES") " + " OF_CYCLES("4 * BR_MIS_PRED") },
	{ "retiring", RETIRING("STALL_SLOT - CPU_CYCLES") },
	{ 0 },
};

/* Arm gives level 2 as shares of the parent. Here they are of all slots, as for other vendors. */
static const struct method_formula n3_v3_formulas[] = {
	{ "frontend_bound",
	  OF_SLOTS("STALL_SLOT_FRONTEND") " - " OF_CYCLES("STALL_FRONTEND_FLUSH") },
	{ "bad_speculation", DISCARDED("STALL_SLOT") " + " OF_CYCLES("STALL_FRONTEND_FLUSH") },
	{ "fetch_memory_bound", "frontend_bound * STALL_FRONTEND_MEMBOUND / STALL_FRONTEND" },
	{ "fetch_core_bound", "frontend_bound * STALL_FRONTEND_CPUBOUND / STALL_FRONTEND" },
	{ "memory_bound", "backend_bound * STALL_BACKEND_MEMBOUND / STALL_BACKEND" },
	{ "core_bound", "backend_bound * STALL_BACKEND_CPUBOUND / STALL_BACKEND" },
	{ 0 },
};

enum {
	IMPLEMENTER_ARM = 0x41,
	/* Its Cobalt 100 is an N2. */
	IMPLEMENTER_MICROSOFT = 0x6d,
	PART_N2 = 0xd49,
	COUNTERS = 6,
};

static const struct {
	unsigned int part;
	struct topdown_method method;
} cores[] = {
	/* N1, V1, N2, V2, N3 and V3. */
	{ 0xd0c, { { n1_formulas }, .counter_count = COUNTERS, .lacks_slots = true } },
	{ 0xd40, { { v1_formulas }, .width = 8, .counter_count = COUNTERS } },
	{ PART_N2, { { n2_v2_formulas, v1_formulas }, .width = 5, .counter_count = COUNTERS } },
	{ 0xd4f, { { n2_v2_formulas, v1_formulas }, .width = 8, .counter_count = COUNTERS } },
	{ 0xd8e, { { n3_v3_formulas, v1_formulas }, .width = 5, .counter_count = COUNTERS } },
	{ 0xd84, { { n3_v3_formulas, v1_formulas }, .width = 10, .counter_count = COUNTERS } },
};

static const struct topdown_method early_n2 = { { early_n2_formulas, n2_v2_formulas },
						.width = 5,
						.counter_count = COUNTERS };

const struct topdown_method *arm_method(const struct cpu_model *cpu)
{
	if (cpu->implementer != IMPLEMENTER_ARM &&
	    (cpu->implementer != IMPLEMENTER_MICROSOFT || cpu->part != PART_N2))
		return NULL;
	if (cpu->part == PART_N2 && !cpu->variant && cpu->revision < 3)
		return &early_n2;
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		if (cores[i].part == cpu->part)
			return &cores[i].method;
	return NULL;
}
