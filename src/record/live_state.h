/*
 * Those records of a stream that still matter to the samples yet to come: the names and mappings of
 * what is alive, and the kernel's symbols. Read in their order, they leave a reader where the whole
 * stream would have. Memory follows what is alive, and not what has ever run.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

struct live_state;

/* @meta describes the records, and must outlive the result. */
MUST_CHECK struct sonde_error *live_state_new(const struct meta *meta, struct live_state **state);
void live_state_free(struct live_state *state);

/* Whether records of this type bear on those that follow, however much later. */
bool live_state_wants(uint32_t record_type);

/* Takes any record, in time order. */
MUST_CHECK struct sonde_error *live_state_follow(struct live_state *state,
						 const struct record *record);

/* Appends the records, which keep their own times. */
MUST_CHECK struct sonde_error *live_state_describe(const struct live_state *state,
						   struct buffer *records);

/* How many records that would be. */
size_t live_state_count(const struct live_state *state);

/* A thread is still sampled as it exits, so it stays for a moment after that. */
bool live_state_has_thread(const struct live_state *state, int32_t tid);

/* Adds the PIDs of the live processes, and of those whose mappings they have inherited. */
MUST_CHECK struct sonde_error *live_state_list_processes(const struct live_state *state,
							 struct index_map *pids);
