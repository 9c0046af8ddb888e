/*
 * The files that recorded processes run. By the time a file is known to matter it may have been
 * deleted or replaced, or its container may be gone, so each is opened when its mapping is seen.
 * Any thread may use these functions.
 */
#pragma once

#include "perfdata/record.h"

enum file_kind {
	/* A program or a library. */
	FILE_MAPPED,
	FILE_VDSO,
	/* The text of /proc/kallsyms. Its size is not known before it has been read. */
	FILE_KERNEL_SYMBOLS,
};

struct file_request {
	enum file_kind kind;
	/* As its record says. Only FILE_MAPPED needs it. */
	struct mmap_record mapping;
};

/* Opens the very file of @mapping and never a namesake, or returns -1. */
int files_open_mapped(const struct mmap_record *mapping);

/* Equal for mappings of the same file. */
uint64_t files_identity(const struct mmap_record *mapping);

struct files;

MUST_CHECK struct sonde_error *files_new(struct files **files);
void files_free(struct files *files);

/*
 * Keeps the file of @mapping within reach, and yields its build ID, which may be unknown. @is_new
 * says that the mapping was made while recording.
 */
MUST_CHECK struct sonde_error *files_hold(struct files *files, const struct mmap_record *mapping,
					  bool is_new, struct build_id *build_id);

/* Lets go of what would keep a mount busy that the recorded processes no longer do. */
void files_release_idle(struct files *files);

/*
 * The descriptor is the caller's. The error's code is NOT_FOUND if the file is out of reach. Only
 * FILE_MAPPED needs @files.
 */
MUST_CHECK struct sonde_error *files_fetch(struct files *files, const struct file_request *request,
					   int *fd);
