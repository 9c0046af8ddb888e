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
	/* The code of the kernel and its modules, as os/kcore.h reads it. */
	FILE_KERNEL_CODE,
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

/* Some files are kept as copies, which together take at most @copies_bytes of memory. */
MUST_CHECK struct sonde_error *files_new(uint64_t copies_bytes, struct files **files);
void files_free(struct files *files);

/*
 * Keeps the file of @mapping within reach, and completes what identifies it: its build ID or, if it
 * has none and was overwritten, the number of its version in the upper half of the inode's
 * generation. A library in an APK gets its own path, which lasts as long as @files, and an offset
 * in itself. @mapped_ns is on CLOCK_MONOTONIC, and 0 for a mapping from before the recording.
 */
MUST_CHECK struct sonde_error *files_hold(struct files *files, struct mmap_record *mapping,
					  uint64_t mapped_ns);

/* Lets go of what would keep a mount busy that the recorded processes no longer do. */
void files_release_idle(struct files *files);

/* Whether the copies take much memory, or a file that was fetched may now keep a mount busy. */
bool files_are_a_burden(struct files *files);

/*
 * The descriptor is the caller's. The error's code is NOT_FOUND if the file is out of reach. Only
 * FILE_MAPPED needs @files.
 */
MUST_CHECK struct sonde_error *files_fetch(struct files *files, const struct file_request *request,
					   int *fd);
