/*
 * Describes just the threads and mappings that a file's samples need, each ahead of the first that
 * does. At a low rate, all that a machine maps and forks would far outweigh its samples.
 *
 * A binary is described as lying at one place in all processes. Their own addresses are random, and
 * would keep the stacks of one process from compressing against those of the last.
 */
#pragma once

#include "perfdata/build.h"
#include "replay/replay.h"

struct described_mapping {
	uint64_t start, end, file_offset;
	/* Stands for the code, whose address may be used again. */
	uint64_t content_hash;
	/* From the process's addresses, which those above are, to the ones that are written. */
	uint64_t shift;
};

/* In the order in which they were written, so a later one hides an earlier. */
typedef VEC(struct described_mapping) described_vec;

DEFINE_MAP(excerpt_map, uint64_t, described_vec, hash_u64, equal_u64)
DEFINE_MAP(name_hash_map, uint64_t, uint64_t, hash_u64, equal_u64)

/* What one file has been told. A zeroed one is empty and ready. */
struct excerpt {
	struct excerpt_map processes;
	described_vec kernel;
	/* By TID. */
	struct name_hash_map names;
};

/* Takes any record, in time order, to learn of processes that start anew. */
MUST_CHECK struct sonde_error *excerpt_follow(struct excerpt *excerpt, const struct record *record);

/* @leader_name is that of the process, and may be null. */
MUST_CHECK struct sonde_error *excerpt_add_task(struct excerpt *excerpt,
						const struct builder *builder,
						const struct task *task, const char *leader_name);

/*
 * @mapping holds @address for the process @pid, whose task has been added. @file is null, or any
 * record that maps the same file. A failure shows in the builder's buffer.
 */
void excerpt_add_mapping(struct excerpt *excerpt, const struct builder *builder, int32_t pid,
			 uint64_t address, const struct mapping *mapping,
			 const struct mmap_record *file);

/* Rewrites the addresses of a sample of @pid, once the mappings that hold them have been added. */
void excerpt_move_stack(const struct excerpt *excerpt, int32_t pid, uint64_t *addresses,
			size_t count);

/* Leaves it empty. */
void excerpt_free(struct excerpt *excerpt);
