#include "base/dynlib.h"

#include <dlfcn.h>

#include "base/parallel.h"

DEFINE_CLEANUP(void, dlclose)

static struct sonde_error *unavailable(const struct dynlib *library)
{
	return error_new(SONDE_ERROR_UNSUPPORTED, "%s is needed for %s: %s\ninstall the package %s",
			 library->soname, library->feature, dlerror(), library->package);
}

struct sonde_error *dynlib_load(struct dynlib *library)
{
	LOCK_SCOPE(&library->lock);

	if (library->handle)
		return NULL;

	CLEANUP(dlclosep) void *handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL);
	if (!handle)
		return unavailable(library);
	for (size_t i = 0; i < library->count; i++) {
		void *function = dlsym(handle, library->names[i]);

		if (!function)
			return unavailable(library);
		memcpy((void **)library->functions + i, &function, sizeof(function));
	}
	library->handle = TAKE(handle);
	return NULL;
}
