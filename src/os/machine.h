/*
 * The machine whose events are meant. Whatever resolves a name, lists events or explains a refusal
 * asks its questions here, so that it works alike on this machine, on a copy of some machine's /sys
 * and /proc, and on a device at the far end of a connection.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/buffer.h"

/* What no file tells. */
struct machine_identity {
	/* As `uname -m` and `uname -r` print them. */
	char architecture[65];
	char kernel_release[65];
	bool is_android;
};

struct probe_search;

struct machine {
	/*
	 * Appends the content of the file at the absolute @path. A longer one than @limit_bytes is
	 * a LIMIT error, after some of its beginning has been appended.
	 */
	struct sonde_error *(*read)(const struct machine *machine, const char *path,
				    size_t limit_bytes, struct buffer *content);
	/* Appends the names in the folder at @path, in any order, without "." and "..". */
	struct sonde_error *(*list)(const struct machine *machine, const char *path,
				    struct arena *arena, string_vec *names);
	/*
	 * Opens an event and closes it again: for the asking thread if @cpu is -1, or else for all
	 * that runs on @cpu. @errnum is 0 if the kernel accepts it.
	 */
	struct sonde_error *(*probe)(const struct machine *machine,
				     const struct perf_event_attr *attr, int cpu, int *errnum);
	struct sonde_error *(*identify)(const struct machine *machine,
					struct machine_identity *identity);
	/* Fills in @search, of event/probe.h. Null where symbols cannot be read, as in libsonde. */
	struct sonde_error *(*search_program)(const struct machine *machine,
					      struct probe_search *search);
	const void *context;
	/* It has the CPU that this process runs on, which is the one that libpfm4 describes. */
	bool is_local;
	/* May be null. These short files are each about to be read once, so fetch them together. */
	struct sonde_error *(*read_ahead)(const struct machine *machine, const string_vec *paths);
};

/*
 * As machine->probe(), for the asking thread. Some PMUs cannot leave guests out and Apple's cannot
 * do otherwise, so both are tried.
 */
MUST_CHECK struct sonde_error *machine_probe(const struct machine *machine,
					     struct perf_event_attr attr, int *errnum);

/* Reads a short kernel attribute in place of @value's content, without trailing white space. */
MUST_CHECK PRINTF_LIKE(3, 4) struct sonde_error *machine_read(const struct machine *machine,
							      struct buffer *value,
							      const char *path_format, ...);

MUST_CHECK PRINTF_LIKE(3, 4) struct sonde_error *machine_read_integer(const struct machine *machine,
								      int64_t *value,
								      const char *path_format, ...);

/* Appends the names in a folder, and sorts @names. */
MUST_CHECK PRINTF_LIKE(4, 5) struct sonde_error *machine_list(const struct machine *machine,
							      struct arena *arena,
							      string_vec *names,
							      const char *path_format, ...);

/* For files that need not exist: returns @error, unless it says "not found". */
MUST_CHECK struct sonde_error *machine_allow_absent(struct sonde_error *error);

/* The value of kernel.@name, or @otherwise if it cannot be read. */
int64_t machine_kernel_setting(const struct machine *machine, const char *name, int64_t otherwise);

/* Where a file system of @type is mounted, with @option unless that is null. Else NOT_FOUND. */
MUST_CHECK struct sonde_error *machine_find_mount(const struct machine *machine, const char *type,
						  const char *option, struct buffer *path);
