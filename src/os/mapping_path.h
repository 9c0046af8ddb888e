/* What the path of a user mapping says about its content. */
#pragma once

#include <stdbool.h>

/* What the kernel adds to the path of a file that is gone. */
#define MAPPING_DELETED " (deleted)"

/* Whether a user mapping of @path is memory of the kind that holds JIT code. */
bool binary_path_is_anonymous(const char *path);
/* Whether it is a runtime's announcement of its jitdump. */
bool binary_path_is_jitdump(const char *path);
/* Whether it is where only the system's packages put files. */
bool binary_path_is_from_package(const char *path);
