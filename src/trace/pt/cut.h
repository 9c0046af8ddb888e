/* From a stream's pieces, which may end anywhere or overlap, to its chunks. */
#pragma once

#include "trace/pt/input.h"

MUST_CHECK struct sonde_error *pt_cut_stream(struct pt_input *input, struct pt_stream *stream);
