/* Gives each distinct managed frame of a recording its number. Any thread may use it. */
#pragma once

#include "perfdata/managed.h"

struct frame_table;

MUST_CHECK struct sonde_error *frame_table_new(struct frame_table **table);
void frame_table_free(struct frame_table *table);

/* It takes a lock and hashes the names, so a reader keeps the numbers that it has been given. */
MUST_CHECK struct sonde_error *frame_table_add(struct frame_table *table,
					       const struct managed_frame *frame, uint32_t *number);

/* The same for a marker such as "[Python stack unknown]". */
MUST_CHECK struct sonde_error *frame_table_add_marker(struct frame_table *table, const char *name,
						      uint32_t *number);

/* Appends the definitions that are new. */
void frame_table_hand_over(struct frame_table *table, struct buffer *records);
