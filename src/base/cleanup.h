/*
 * Scope-bound ownership. A variable declared with CLEANUP() is released on every way out of its
 * scope, unless TAKE() has handed it on:
 *
 *	CLEANUP(freep) char *name = strdup(...);
 *	TRY(check(name));
 *	*result = TAKE(name);
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define CLEANUP(function) __attribute__((cleanup(function), unused))

/* Yields the variable's value and zeroes the variable. Works on pointers, vectors and maps. */
#define TAKE(variable)                                  \
	({                                              \
		typeof(variable) taken_ = (variable);   \
		memset(&(variable), 0, sizeof(taken_)); \
		taken_;                                 \
	})

/* Defines DESTRUCTORp(), which releases a pointer variable unless it is null. */
#define DEFINE_CLEANUP(type, destructor)                         \
	UNUSED static inline void destructor##p(type **variable) \
	{                                                        \
		if (*variable)                                   \
			destructor(*variable);                   \
	}

DEFINE_CLEANUP(FILE, fclose)
DEFINE_CLEANUP(DIR, closedir)

static inline void freep(void *variable)
{
	void *pointer;

	memcpy(&pointer, variable, sizeof(pointer));
	free(pointer);
}

/* Descriptors are empty at -1, not 0, so they have their own pair. */
static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
