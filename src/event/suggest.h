/* The names nearest to a misspelt one. */
#pragma once

#include "base/error.h"

enum {
	MAX_SUGGESTIONS = 3
};

/* Set @typed and zero the rest. */
struct suggestions {
	const char *typed;
	/* Nearest first. They are borrowed. */
	const char *names[MAX_SUGGESTIONS];
	size_t distances[MAX_SUGGESTIONS];
};

void suggest_consider(struct suggestions *nearest, const char *name);

/* "unknown @kind 'cylces'; did you mean cycles?" */
MAKES_ERROR struct sonde_error *suggest_error(const struct suggestions *nearest, const char *kind);
