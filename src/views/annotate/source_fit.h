/*
 * Whether C or C++ text can be what debug info describes, where no checksum tells. Macros make
 * names and #line makes lines, so whatever is in doubt fits.
 */
#pragma once

#include "binary/dwarf/source.h"

/* False if the function's name has moved to another of @lines. */
bool source_fits_definition(const string_vec *lines, const struct source_definition *definition);

/* False if line @number is missing, blank or only a comment. */
bool source_fits_code(const string_vec *lines, uint32_t number);
