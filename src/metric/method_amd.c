/* Levels 1 and 2 of what AMD's Processor Programming References call pipeline utilization. */
#include "metric/method.h"

#define OF_SLOTS(events) "100 * (" events ") / (WIDTH * ls_not_halted_cyc)"

static const struct method_formula formulas[] = {
	{ "frontend_bound", OF_SLOTS("de_no_dispatch_per_slot.no_ops_from_frontend") },
	{ "bad_speculation", OF_SLOTS("de_src_op_disp.all - ex_ret_ops") },
	{ "backend_bound", OF_SLOTS("de_no_dispatch_per_slot.backend_stalls") },
	{ "smt_contention", OF_SLOTS("de_no_dispatch_per_slot.smt_contention") },
	{ "retiring", OF_SLOTS("ex_ret_ops") },
	{ "fetch_latency", OF_SLOTS("WIDTH * starved_cycles") },
	{ "fetch_bandwidth", "frontend_bound - fetch_latency" },
	{ "branch_mispredicts", "bad_speculation * ex_ret_brn_misp / (ex_ret_brn_misp + resyncs)" },
	{ "machine_clears", "bad_speculation - branch_mispredicts" },
	{ "memory_bound",
	  "backend_bound * ex_no_retire.load_not_complete / ex_no_retire.not_complete" },
	{ "core_bound", "backend_bound - memory_bound" },
	{ "heavy_operations", "retiring * ex_ret_ucode_ops / ex_ret_ops" },
	{ "light_operations", "retiring - heavy_operations" },
	{ 0 },
};

static const struct vendor_event events[] = {
	{ "de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e" },
	{ "de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01" },
	{ "de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60" },
	{ "de_src_op_disp.all", "event=0xaa,umask=0x07" },
	{ "ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2" },
	{ "ex_no_retire.not_complete", "event=0xd6,umask=0x02" },
	{ "ex_ret_brn_misp", "event=0xc3" },
	{ "ex_ret_ops", "event=0xc1" },
	{ "ex_ret_ucode_ops", "event=0x1c2" },
	{ "ls_not_halted_cyc", "event=0x76" },
	{ 0 },
};

/* A starved cycle is one in which the front end filled none of the slots. */
static const struct vendor_event zen_4_events[] = {
	{ "resyncs", "event=0x96" },
	{ "starved_cycles", "event=0x1a0,umask=0x01,cmask=6" },
	{ 0 },
};

static const struct vendor_event zen_5_events[] = {
	{ "resyncs", "event=0x9f,umask=0x01" },
	{ "starved_cycles", "event=0x1a0,umask=0x01,cmask=8" },
	{ 0 },
};

static const struct topdown_method zen_4 = {
	.formulas = { formulas },
	.events = { zen_4_events, events },
	.width = 6,
	.counter_count = 6,
};

static const struct topdown_method zen_5_and_6 = {
	.formulas = { formulas },
	.events = { zen_5_events, events },
	.width = 8,
	.counter_count = 6,
};

const struct topdown_method *amd_method(const struct cpu_model *cpu)
{
	/* The other models of family 0x19 are Zen 3, which cannot count slots. */
	if (cpu->family == 0x19 && ((cpu->model >= 0x10 && cpu->model <= 0x1f) ||
				    (cpu->model >= 0x60 && cpu->model <= 0xaf)))
		return &zen_4;
	return cpu->family == 0x1a ? &zen_5_and_6 : NULL;
}
