/* The gzip format, for results that are made whole in memory. */
#pragma once

#include "base/buffer.h"

/* Appends to @packed. It favours speed over size. */
MUST_CHECK struct sonde_error *gzip_compress(const struct buffer *plain, struct buffer *packed);
