/* The flags that choose samples by their jobs. */
#pragma once

#include "cli/filter_flags.h"

/* --cgroup, --job and --pod, which fill a struct filter_options. */
extern const struct flag job_flags[];
