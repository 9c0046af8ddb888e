/* Answers a host over standard input and output. */
#pragma once

#include "base/error.h"

/* Returns only if it cannot begin. The process ends with the connection. */
MUST_CHECK struct sonde_error *serve(const char *program, const char *folder, uint64_t silence_ns);
