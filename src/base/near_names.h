/* The few names that are most like one that was not found. The order of offering is no matter. */
#pragma once

#include "base/buffer.h"

enum {
	NEAR_NAME_COUNT = 3,
	NEAR_WORD_BYTES = 64
};

struct near_names {
	char word[NEAR_WORD_BYTES];
	/* Nearest first. */
	struct near_name {
		const char *name;
		size_t distance;
	} items[NEAR_NAME_COUNT];
	size_t count;
};

/* @wanted may be a qualified name or a regular expression. Its longest word is what counts. */
struct near_names near_names_start(const char *wanted);

/* @name must outlive @near. */
void near_names_offer(struct near_names *near, const char *name);

/* Appends "; did you mean 'a', 'b' or 'c'?", or nothing. */
void near_names_append(const struct near_names *near, struct buffer *text);
