/*
 * The flags that make Node.js name its functions also make each of its processes write a perf map,
 * and each of their threads a log in the working directory. This clears both away: a log as soon as
 * it appears, since the program may look at that folder, and the maps at the end.
 */
#pragma once

#include "perfdata/record.h"

/* What sonde adds to NODE_OPTIONS. No flag that is allowed there turns the log off. */
#define NODE_NAMING_FLAGS "--perf-basic-prof --interpreted-frames-native-stack"

struct node_litter;

/* Call this before the command runs. @sees_others: not every mapping will be the command's. */
MUST_CHECK struct sonde_error *node_litter_new(bool sees_others, struct node_litter **litter);

/* Takes every executable user mapping. */
MUST_CHECK struct sonde_error *node_litter_add_mapping(struct node_litter *litter,
						       const struct mmap_record *mapping);

/* Removes what is left, so the maps must have been read. */
void node_litter_free(struct node_litter *litter);
DEFINE_CLEANUP(struct node_litter, node_litter_free)
