/* The BPF programs that were loaded before a recording. The kernel announces later ones itself. */
#pragma once

#include "perfdata/build.h"

/* Adds a symbol for each of their functions, as /proc/kallsyms names it. It takes CAP_SYS_ADMIN. */
void bpf_code_describe(const struct builder *builder);
