/* Trees of commands and then functions, told apart by name alone and in order of name. */
#pragma once

#include "base/text.h"
#include "views/profile/tree.h"

struct tree_name {
	/* From the functions below, safe to print as it is. */
	const char *text;
	/* Null for a command. */
	const struct profile_function *function;
};

struct named_tree {
	struct tree tree;
	/* Indexed by label. */
	VEC(struct tree_name) names;
	char *storage;
};

/* As tree_of_segments(). Names are spelt with @replace, if not null, before they are compared. */
MUST_CHECK struct sonde_error *named_tree_of_segments(const struct profile *profile, uint32_t event,
						      text_replacement *replace,
						      struct segments *segments,
						      struct named_tree *tree);

/* A node is a frame. One with a share below @min_percent takes in all that it calls. */
MUST_CHECK struct sonde_error *named_tree_of_frames(const struct profile *profile, uint32_t event,
						    enum weight_kind kind, double min_percent,
						    struct named_tree *tree);
void named_tree_free(struct named_tree *tree);
