/*
 * Numbers as people type them. Each function takes the whole string, give or take white space at
 * its ends, and returns false for anything else, overflow included.
 */
#pragma once

#include "base/macros.h"

/* Decimal, or hexadecimal after "0x". A leading zero does not mean octal. */
MUST_CHECK bool parse_u64(const char *text, uint64_t *value);
MUST_CHECK bool parse_i64(const char *text, int64_t *value);
MUST_CHECK bool parse_double(const char *text, double *value);

/* "4096", "64k", "2 MiB", "1G": multiples of 1024, in any case. */
MUST_CHECK bool parse_size(const char *text, uint64_t *size_bytes);

/* "1.5", "250ms", "2m", exact to the nanosecond. A bare number counts in @default_unit_ns. */
MUST_CHECK bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *duration_ns);
