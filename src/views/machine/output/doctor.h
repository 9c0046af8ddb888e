/* The findings of `sonde doctor`. Write errors stay on the stream. */
#pragma once

#include "event/doctor.h"

MUST_CHECK struct sonde_error *doctor_write_text(FILE *stream, const struct diagnosis *diagnosis,
						 bool colour);
void doctor_write_json(FILE *stream, const struct diagnosis *diagnosis);
