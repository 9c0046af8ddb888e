/*
 * The layout of perf.data, beyond what <linux/perf_event.h> defines. The reader takes these fields
 * through a cursor; the writer writes the structures as they are.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

/* "PERFILE2" as a little-endian word. */
#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550)

enum {
	PERFDATA_FEATURE_BITS = 256,
	PERFDATA_PIPE_HEADER_BYTES = 16
};

struct perfdata_section {
	uint64_t offset;
	uint64_t size;
};

/* Pipe mode has only the first two fields. A section for each feature follows the data. */
struct perfdata_header {
	uint64_t magic;
	uint64_t size;
	/* Of one attribute and the section that lists its ids. */
	uint64_t attr_size;
	struct perfdata_section attrs;
	struct perfdata_section data;
	struct perfdata_section event_types;
	uint64_t features[PERFDATA_FEATURE_BITS / 64];
};

enum perfdata_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_DESCRIPTION = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_DESCRIPTION = 12,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESCRIPTION = 17,
	FEATURE_AUXTRACE = 18,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIRECTORY = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CLOCK_DATA = 29,
};

/* Records that a recorder writes. Those below RECORD_FIRST_USER_TYPE come from the kernel. */
enum perfdata_record_type {
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum {
	EVENT_UPDATE_NAME = 2
};

/* In a build ID record's misc field: the byte after the 20 of the ID gives its size. */
enum {
	BUILD_ID_RECORD_HAS_SIZE = 1 << 15
};

/*
 * What sonde knows and perf.data has no place for is stored as facts. A fact is a
 * RECORD_EVENT_TYPE, the one record that perf skips without complaint in both modes. It holds this
 * word, which reads "sonde v1" in little-endian order, then a terminated key and a terminated
 * value, padded to 8 bytes and to the size that perf expects of that type at least.
 */
#define FACT_MAGIC UINT64_C(0x31762065646e6f73)

enum {
	FACT_LEAST_BYTES = 80
};

/* Decimal: CPU time that the workload spent in the kernel, and in user space. */
#define FACT_SYSTEM_TIME "system_time_ns"
#define FACT_USER_TIME "user_time_ns"
/* Decimal: the numbers under which the store keeps what belongs to this recording and this boot. */
#define FACT_RECORDING_ID "recording_id"
#define FACT_BOOT_ID "boot_id"
/* Among the first facts of a recording that carries names, and then any number of those. */
#define FACT_NAMES_VERSION "names_version"
#define NAMES_VERSION "1"
#define FACT_NAMES "names"
/* Only in a temporary recording that was made from text: which kind of text. */
#define FACT_IMPORTED "imported"
#define IMPORTED_SCRIPT "script"
#define IMPORTED_FOLDED "folded"
/* Starts the records between a file's attributes and its data, which say what a pipe's first do. */
#define FACT_PREAMBLE "preamble"
/* One for each call of the trigger of `sonde trace`, in order: "TIME_NS PID TID NAME". */
#define FACT_TRIGGER "trigger"

/*
 * A call chain that sonde unwound without reaching the root ends in PERF_CONTEXT_USER again, as
 * often as truncation.h says, which other readers pass over. Such events have this
 * sample_max_stack, so that no chain is taken for one that the kernel cut short.
 */
enum {
	UNWOUND_MAX_STACK = UINT16_MAX
};
