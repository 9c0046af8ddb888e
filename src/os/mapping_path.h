/* What the path of a user mapping says about its content. */
#pragma once

#include <stdbool.h>

/* Whether a user mapping of @path is memory of the kind that holds JIT code. */
bool binary_path_is_anonymous(const char *path);
/* Whether it is a runtime's announcement of its jitdump. */
bool binary_path_is_jitdump(const char *path);
