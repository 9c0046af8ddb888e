#include "perfdata/record_names.h"

const char *record_type_name(uint32_t type)
{
	static const char *const names[NAMED_RECORD_TYPES] = {
		"OTHER",           "MMAP",       "LOST",         "COMM",         "EXIT",
		"THROTTLE",        "UNTHROTTLE", "FORK",         "READ",         "SAMPLE",
		"MMAP2",           "AUX",        "ITRACE_START", "LOST_SAMPLES", "SWITCH",
		"SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL",      "BPF_EVENT",    "CGROUP",
		"TEXT_POKE",
	};

	return names[type < NAMED_RECORD_TYPES ? type : 0];
}
