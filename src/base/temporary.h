/* Files that last no longer than the command, and may be large. */
#pragma once

#include "base/error.h"

/* For messages about a file from temporary_open(). */
#define TEMPORARY_NAME "a temporary file (TMPDIR chooses its folder)"

/* An empty file in that folder. It has no name, so closing it removes it. */
MUST_CHECK struct sonde_error *temporary_open(int *fd);
