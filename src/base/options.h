/* The option structs of the public API, which start with their own size so that they can grow. */
#pragma once

#include "base/error.h"

/*
 * Copies what this version knows of @given, which may be null, over the defaults in @known. A
 * caller built against a later version is served, as long as it asks for nothing new.
 */
MUST_CHECK struct sonde_error *options_copy(void *known, size_t known_bytes, const void *given);
