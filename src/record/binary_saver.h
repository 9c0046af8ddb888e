/*
 * Saves what a later report needs while it can still be had: each binary that a sample touches, the
 * vdso and the kernel's symbols. What cannot be saved costs a warning, and never the recording.
 */
#pragma once

#include "binary/binary.h"
#include "collect/source.h"
#include "replay/replay.h"

struct binary_saver_options {
	struct record_source *source;
	/* May be null. */
	struct store *store;
	uint64_t recording_id;
	uint64_t boot_id;
	bool saves_kernel_code;
	/* May be null. Gains the build ID of each binary that is used. */
	struct meta *meta;
	struct notes *notes;
	/* The store is only read. */
	bool spares_store;
};

struct binary_saver {
	struct binary_saver_options options;
	/* By binary_index(). */
	VEC(struct noted_binary) binaries;
	/* Null until the kernel is mapped. */
	const struct binary *kernel;
	bool has_tried_kernel;
	struct file_set unsaved;
	struct arena arena;
};

/* Remembers how to fetch @binary, which @mapping has just mapped. */
MUST_CHECK struct sonde_error *binary_saver_note(struct binary_saver *saver,
						 const struct binary *binary,
						 const struct mmap_record *mapping);

/* Says that a sample lies in @binary, which may be null. The first time, it is saved. */
void binary_saver_use(struct binary_saver *saver, const struct binary *binary);

/* The latest record that has mapped @binary, or null. @binary may be null too. */
const struct mmap_record *binary_saver_mapping(const struct binary_saver *saver,
					       const struct binary *binary);

void binary_saver_free(struct binary_saver *saver);
