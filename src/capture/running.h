/*
 * Records for what was there before the events were opened: threads and their mappings. The
 * kernel itself reports only changes.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/build.h"

/* One line of /proc/PID/maps, which @mmap then points into. */
bool running_parse_mapping(char *line, struct mmap_record *mmap);

/* Skips a process that has exited. @with_data adds the mappings that hold no code. */
MUST_CHECK struct sonde_error *running_describe_process(const struct builder *builder, int32_t pid,
							bool with_data, struct notes *notes);

MUST_CHECK struct sonde_error *running_describe_all(const struct builder *builder, bool with_data,
						    struct notes *notes);

/* The name of a process that has yet to exec, for samples taken on the way there. */
MUST_CHECK struct sonde_error *running_describe_thread(const struct builder *builder, int32_t pid,
						       int32_t tid);
