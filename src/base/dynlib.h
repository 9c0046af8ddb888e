/*
 * Libraries that are loaded on first use. Linking them would add milliseconds to every command, and
 * make all of sonde depend on what one feature needs.
 *
 *	#define PFM_FUNCTIONS(X) X(pfm_initialize) X(pfm_strerror)
 *	DEFINE_DYNLIB(pfm, PFM_FUNCTIONS, "libpfm.so.4", "libpfm4", "vendor event names")
 *
 *	TRY(pfm_load());
 *	pfm.pfm_initialize();
 */
#pragma once

#include <pthread.h>

#include "base/error.h"

struct dynlib {
	const char *soname;
	/* The Debian package and the feature that needs it, for the message when it is absent. */
	const char *package;
	const char *feature;
	/* One name for each pointer in @functions. */
	const char *const *names;
	size_t count;
	void *functions;

	pthread_mutex_t lock;
	void *handle;
};

/* Any thread may call this, any number of times. The library stays loaded. */
MUST_CHECK struct sonde_error *dynlib_load(struct dynlib *library);

#define DYNLIB_POINTER(function) typeof(function) *function;
#define DYNLIB_NAME(function) #function,

/* For a library that several files use: this in a header, and IMPLEMENT_DYNLIB() in one file. */
#define DECLARE_DYNLIB(name, FUNCTIONS)   \
	extern struct name##_functions {  \
		FUNCTIONS(DYNLIB_POINTER) \
	} name;                           \
	MUST_CHECK struct sonde_error *name##_load(void);

#define IMPLEMENT_DYNLIB(name, FUNCTIONS, soname, package, feature)            \
	struct name##_functions name;                                          \
	struct sonde_error *name##_load(void)                                  \
	{                                                                      \
		static const char *const names[] = { FUNCTIONS(DYNLIB_NAME) }; \
		static struct dynlib library = { soname,                       \
						 package,                      \
						 feature,                      \
						 names,                        \
						 ARRAY_SIZE(names),            \
						 &name,                        \
						 PTHREAD_MUTEX_INITIALIZER };  \
		return dynlib_load(&library);                                  \
	}

#define DEFINE_DYNLIB(name, FUNCTIONS, soname, package, feature) \
	DECLARE_DYNLIB(name, FUNCTIONS)                          \
	IMPLEMENT_DYNLIB(name, FUNCTIONS, soname, package, feature)
