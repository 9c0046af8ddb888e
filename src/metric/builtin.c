#include "metric/builtin.h"

#define BELOW(parent) (&topdown_nodes[TOPDOWN_##parent])
#define FIND_CODE_MISSES \
	"'sonde record -e L1-icache-load-misses' finds the code that is slow to fetch"
#define FIND_MISPREDICTS "'sonde record -e branch-misses' finds the branches"
#define FIND_DATA_MISSES "'sonde record -e cache-misses' finds the loads that miss"
#define FIND_HOT_CODE "'sonde record' and then 'sonde annotate' find the instructions"
#define FIND_WORK "'sonde record -e instructions' finds where there is most work to save"

const struct topdown_node topdown_nodes[] = {
	[TOPDOWN_FRONTEND] = { "frontend_bound", NULL, "Lost for want of decoded instructions",
			       "fetching and decoding instructions", FIND_CODE_MISSES, 15 },
	[TOPDOWN_FETCH_LATENCY] = { "fetch_latency", BELOW(FRONTEND),
				    "Lost in cycles in which no instruction arrived",
				    "waiting for its own code to be fetched", FIND_CODE_MISSES },
	[TOPDOWN_FETCH_BANDWIDTH] = { "fetch_bandwidth", BELOW(FRONTEND),
				      "Lost in cycles in which too few instructions arrived",
				      "the rate at which instructions are decoded", FIND_HOT_CODE },
	[TOPDOWN_FETCH_MEMORY] = { "fetch_memory_bound", BELOW(FRONTEND),
				   "Lost to misses in the caches and TLBs for code",
				   "waiting for its own code to be fetched", FIND_CODE_MISSES },
	[TOPDOWN_FETCH_CORE] = { "fetch_core_bound", BELOW(FRONTEND),
				 "Lost in the front end with the code at hand",
				 "predicting and decoding instructions", FIND_HOT_CODE },
	[TOPDOWN_BAD_SPECULATION] = { "bad_speculation", NULL, "Spent on work that was thrown away",
				      "work that the CPU guesses at and throws away",
				      FIND_MISPREDICTS, 15 },
	[TOPDOWN_MISPREDICTS] = { "branch_mispredicts", BELOW(BAD_SPECULATION),
				  "Thrown away after a mispredicted branch",
				  "mispredicted branches", FIND_MISPREDICTS },
	[TOPDOWN_MACHINE_CLEARS] = { "machine_clears", BELOW(BAD_SPECULATION),
				     "Thrown away when the pipeline was restarted",
				     "restarts of the pipeline, as when threads race for memory",
				     "'sonde c2c record' finds the cache lines that they share" },
	[TOPDOWN_BACKEND] = { "backend_bound", NULL, "Lost waiting for data or execution units",
			      "waiting for data or for execution units", FIND_DATA_MISSES, 20 },
	[TOPDOWN_MEMORY] = { "memory_bound", BELOW(BACKEND), "Lost waiting for loads and stores",
			     "waiting for memory", FIND_DATA_MISSES },
	[TOPDOWN_CORE] = { "core_bound", BELOW(BACKEND),
			   "Lost waiting for execution units or earlier results",
			   "slow or dependent computations", FIND_HOT_CODE },
	[TOPDOWN_SMT] = { "smt_contention", NULL, "Given to the other thread of the core",
			  "sharing its core with another thread",
			  "'sonde record -a' finds what else is running", 20 },
	[TOPDOWN_RETIRING] = { "retiring", NULL, "Spent on useful work",
			       "the amount of work that it does", FIND_WORK },
	[TOPDOWN_LIGHT] = { "light_operations", BELOW(RETIRING), "Spent on simple instructions",
			    "the number of instructions that it runs", FIND_WORK },
	[TOPDOWN_HEAVY] = { "heavy_operations", BELOW(RETIRING),
			    "Spent on microcode, and on Intel other instructions of several uops",
			    "complex and microcoded instructions", FIND_HOT_CODE },
};

#define MPKI(name, event, what)                                                    \
	{                                                                          \
		name "_mpki", "1000 * '" event "' / instructions", "MPKI", "MPKI", \
			what " per thousand instructions"                          \
	}

const struct vendor_metric hardware_metrics[] = {
	{ "ipc", "instructions / cycles", "per cycle", "General", "Instructions per cycle" },
	{ "cpi", "cycles / instructions", "per instruction", "General", "Cycles per instruction" },
	{ "branch_miss_percent", "100 * 'branch-misses' / branches", "%", "Misses",
	  "Branches that were mispredicted" },
	{ "cache_miss_percent", "100 * 'cache-misses' / 'cache-references'", "%", "Misses",
	  "Accesses that missed the cache that the CPU's driver picks" },
	{ "l1d_miss_percent", "100 * 'L1-dcache-load-misses' / 'L1-dcache-loads'", "%", "Misses",
	  "Loads that missed the first data cache" },
	MPKI("branch", "branch-misses", "Mispredicted branches"),
	MPKI("l1d", "L1-dcache-load-misses", "Misses in the first data cache"),
	MPKI("l1i", "L1-icache-load-misses", "Misses in the first instruction cache"),
	MPKI("llc", "LLC-load-misses", "Loads that missed the last cache"),
	MPKI("dtlb", "dTLB-load-misses", "Misses in the data TLB"),
	MPKI("itlb", "iTLB-load-misses", "Misses in the instruction TLB"),
	{ 0 },
};

const struct vendor_metric software_metrics[] = {
	{ "page_faults_per_second", "'page-faults' / DURATIONTIMEINSECONDS", "/sec", "OS",
	  "Page faults per second of elapsed time" },
	{ "context_switches_per_second", "'context-switches' / DURATIONTIMEINSECONDS", "/sec", "OS",
	  "Context switches per second of elapsed time" },
	{ 0 },
};
