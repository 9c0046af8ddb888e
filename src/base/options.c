#include "base/options.h"

#include <string.h>

struct sonde_error *options_copy(void *known, size_t known_bytes, const void *given)
{
	if (!given)
		return NULL;

	size_t given_bytes = *(const size_t *)given;

	if (given_bytes < sizeof(given_bytes))
		return error_new(SONDE_ERROR_USAGE, "the options' size field is not set");
	for (size_t i = known_bytes; i < given_bytes; i++)
		if (((const char *)given)[i])
			return error_new(SONDE_ERROR_UNSUPPORTED,
					 "an option is set that libsonde " SONDE_VERSION " lacks");
	memcpy(known, given, MIN(given_bytes, known_bytes));
	return NULL;
}
