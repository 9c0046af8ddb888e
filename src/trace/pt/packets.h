/* Reading packets without following the code. */
#pragma once

#include "base/error.h"

/* What the PSB+ at the start of @bytes says of the time and the place. Each is 0 if absent. */
MUST_CHECK struct sonde_error *pt_packets_read_header(const uint8_t *bytes, size_t size_bytes,
						      uint64_t *tsc, uint64_t *ip);
