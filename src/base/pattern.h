/*
 * Regular expressions as people write them for pprof and grep: POSIX's extended ones, with \d, \s,
 * \w and \b, (?:groups), lazy repeats, and (?i) in front to ignore case.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct pattern;

/* A bad expression is bad usage. */
MUST_CHECK struct sonde_error *pattern_compile(const char *expression, struct pattern **pattern);
void pattern_free(struct pattern *pattern);
DEFINE_CLEANUP(struct pattern, pattern_free)

/* Anywhere in @text. */
bool pattern_matches(const struct pattern *pattern, const char *text);
