/* What perf calls the kernel's records. */
#pragma once

#include <stdint.h>

enum {
	/* Those from 1 to below this have a name. */
	NAMED_RECORD_TYPES = 21
};

/* Without the "PERF_RECORD_". It is "OTHER" for a type that has none. */
const char *record_type_name(uint32_t type);
