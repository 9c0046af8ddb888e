/* The answer of `sonde remote status`. Write errors stay on the stream. */
#pragma once

#include "protocol/protocol.h"

MUST_CHECK struct sonde_error *runs_write_text(FILE *stream, const detached_state_vec *runs);
void runs_write_json(FILE *stream, const char *target, const detached_state_vec *runs);
