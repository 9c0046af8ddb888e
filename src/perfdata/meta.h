/* What a recording says about itself: its events, its machine and its binaries. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"
#include "perfdata/format.h"

enum {
	META_MAX_EVENTS = 1 << 16
};

struct meta_event {
	/* In the host's byte order, with zeros where the recorder's was shorter. */
	struct perf_event_attr attr;
	/* As recorded, or else as perf would derive it from the attribute. */
	const char *name;
	u64_vec ids;
	/* On a group's leader: how many events, from this one on, form the group. Otherwise 0. */
	uint32_t group_size;
	/* See perfdata/siblings.h. The event that views count it as, which is mostly itself. */
	uint32_t first_sibling;
	/* The name of its PMU, if that is one of a CPU's core types. */
	const char *core_type;
};

struct meta_binary {
	const char *path;
	struct build_id build_id;
	bool in_kernel;
};

struct meta_symbol {
	uint64_t address;
	uint32_t size_bytes;
	const char *name;
};

/* With simpleperf's numbers. */
enum meta_file_kind {
	META_FILE_KERNEL,
	META_FILE_MODULE,
	META_FILE_ELF,
	META_FILE_DEX,
	META_FILE_PERF_MAP,
};

#define META_NO_OFFSET UINT64_MAX

/* A file whose symbols simpleperf has listed. */
struct meta_file {
	const char *path;
	/* An enum meta_file_kind. */
	uint32_t kind;
	/* Where its code starts: among its own addresses, and in the file or a module's memory. */
	uint64_t code_address, code_offset;
	/* Null, or the cache of ART's compiled methods that it describes a part of. */
	const char *jit_cache;
	const struct meta_symbol *symbols;
	size_t symbol_count;
};

struct meta_pmu {
	const char *name;
	uint32_t type;
};

struct meta_node {
	uint32_t number;
	/* As in "0-3,8". */
	const char *cpus;
};

struct meta_fact {
	const char *key;
	const char *value;
};

/* One moment on two clocks. @wall_ns is 0 if the recording has no such reference. */
struct meta_clock {
	int32_t clock_id;
	uint64_t clock_ns;
	uint64_t wall_ns;
};

/* Where something was read from. */
struct meta_place {
	uint64_t offset, size_bytes;
	bool swap;
};

/* A zeroed one is empty and ready. Strings are null where unknown, and live in @arena. */
struct meta {
	VEC(struct meta_event) events;
	struct index_map event_of_id;
	VEC(struct meta_binary) binaries;
	VEC(struct meta_pmu) pmus;
	VEC(struct meta_node) nodes;
	VEC(struct meta_fact) facts;

	const char *hostname;
	const char *os_release;
	/* As `uname -m` prints it. */
	const char *arch;
	const char *recorder_version;
	const char *cpu_description;
	const char *cpuid;
	uint32_t cpus_available;
	uint32_t cpus_online;
	uint64_t memory_kb;
	string_vec command_line;
	struct meta_place command_line_place;
	struct meta_clock clock;

	/* The tracepoints' formats, in ftrace's own layout. */
	const void *tracing_data;
	size_t tracing_data_bytes;

	/* The rest is only in simpleperf's recordings. */
	bool is_from_simpleperf, has_java;
	VEC(struct meta_file) files;
	const void *kallsyms;
	size_t kallsyms_bytes;
	/* The pieces so far of a record that was too large for one. */
	struct buffer split_record;

	struct arena arena;
};

/* Makes @to say all that @from does but its command line. @from must outlive it. */
MUST_CHECK struct sonde_error *meta_borrow(struct meta *to, const struct meta *from);

/* Copies @name, which may be null. */
MUST_CHECK struct sonde_error *meta_add_event(struct meta *meta, const struct perf_event_attr *attr,
					      const char *name);
MUST_CHECK struct sonde_error *meta_add_event_id(struct meta *meta, size_t event, uint64_t id);
MUST_CHECK struct sonde_error *meta_add_binary(struct meta *meta, const char *path,
					       const struct build_id *build_id, bool in_kernel);
MUST_CHECK struct sonde_error *meta_add_fact(struct meta *meta, const char *key, const char *value);

/* The latest value for @key, or null. */
const char *meta_fact(const struct meta *meta, const char *key);

/* The same for a number. 0 if there is none. */
uint64_t meta_number(const struct meta *meta, const char *key);

/* Whether the event exists only to carry mappings and the like, and so has no place in a report. */
bool meta_event_is_dummy(const struct meta_event *event);

void meta_free(struct meta *meta);
