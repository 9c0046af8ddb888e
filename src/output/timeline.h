/* The formats of a finished timeline. Write errors stay on the stream. */
#pragma once

#include "analysis/timeline.h"

typedef struct sonde_error *timeline_writer(const struct timeline *timeline, FILE *stream);

MUST_CHECK timeline_writer timeline_write_text;
MUST_CHECK timeline_writer timeline_write_json;
MUST_CHECK timeline_writer timeline_write_chrome;
MUST_CHECK timeline_writer timeline_write_perfetto;
