/* Taking apart the short lists of which event names, flags and sysfs attributes are made. */
#pragma once

#include "base/macros.h"

/* Cuts the white space off both ends of @text, in place. */
char *words_trim(char *text);

/* Like strsep(), and trims the word. Returns null once @rest is used up. */
char *words_next(char **rest, const char *separators);

/* Parses "7" or "0-7", which it may overwrite. */
MUST_CHECK bool words_parse_range(char *text, uint64_t *first, uint64_t *last);
