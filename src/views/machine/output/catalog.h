/* The events of `sonde list`. Write errors stay on the stream. */
#pragma once

#include "event/catalog.h"

/* Descriptions are cut to fit in @columns, unless that is 0. */
void catalog_write_text(FILE *stream, const struct catalog *catalog, unsigned int columns);
void catalog_write_json(FILE *stream, const struct catalog *catalog);
