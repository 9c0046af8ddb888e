/* The lines of `perf stat -j`, to the space, since some parsers take them apart with patterns. */
#pragma once

#include "views/stat/output/writers.h"

struct perf_json {
	FILE *stream;
	bool has_members;
};

/* Begins a line with the time, which may be null, and with where @row was counted. */
struct perf_json perf_json_begin(const struct stat_output *output, const uint64_t *time_ns,
				 const struct count_row *row);
void perf_json_string(struct perf_json *line, const char *key, const char *value);
void perf_json_end(struct perf_json *line);
