/* The kernel's tracepoints, as tracefs lists them. */
#pragma once

#include "os/machine.h"

/* Finds a tracefs that this user can read. The error says how to get one. */
MUST_CHECK struct sonde_error *tracepoint_find_root(const struct machine *machine,
						    struct buffer *root);

/* Appends each "system:name" that matches @pattern, which has a colon and may have wildcards. */
MUST_CHECK struct sonde_error *tracepoint_match(const struct machine *machine, const char *root,
						const char *pattern, struct arena *arena,
						string_vec *names);

/* The config for a name that tracepoint_match() gave. */
MUST_CHECK struct sonde_error *tracepoint_read_id(const struct machine *machine, const char *root,
						  const char *name, uint64_t *id);

/* The system of the tracepoints that sonde defines is this and its PID. */
#define DYNAMIC_SYSTEM_PREFIX "sonde_"

/* Yields the "system:name" of @id. @event_name, which is what its event is called, speeds that up.
 */
MUST_CHECK struct sonde_error *tracepoint_find_name(const struct machine *machine, const char *root,
						    const char *event_name, uint64_t id,
						    struct arena *arena, const char **name);

/* Appends the names of its fields, for a message. */
MUST_CHECK struct sonde_error *tracepoint_list_fields(const struct machine *machine,
						      const char *event_name, uint64_t id,
						      struct buffer *names);
