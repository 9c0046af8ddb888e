/*
 * Saves what a later report needs while it can still be had: each binary that a sample touches, the
 * vdso and the kernel's symbols. What cannot be saved costs a warning, and never the recording.
 */
#pragma once

#include "binary/binary.h"
#include "record/source.h"
#include "replay/replay.h"

struct keeper_options {
	struct record_source *source;
	/* May be null. */
	struct store *store;
	uint64_t recording_id;
	uint64_t boot_id;
	/* Gains the build ID of each binary that is used. */
	struct meta *meta;
	struct notes *notes;
};

struct keeper {
	struct keeper_options options;
	/* By binary_index(). */
	VEC(struct kept_binary) binaries;
	/* Null until the kernel is mapped. */
	const struct binary *kernel;
	bool has_tried_kernel;
	struct file_set unsaved;
	struct arena arena;
};

/* Remembers how to fetch @binary, which @mapping has just mapped. */
MUST_CHECK struct sonde_error *keeper_note(struct keeper *keeper, const struct binary *binary,
					   const struct mmap_record *mapping);

/* Says that a sample lies in @binary, which may be null. The first time, it is saved. */
void keeper_use(struct keeper *keeper, const struct binary *binary);

void keeper_free(struct keeper *keeper);
