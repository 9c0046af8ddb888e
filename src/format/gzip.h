/* The gzip format, for results that are made whole in memory. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Appends to @packed. It favours speed over size. */
MUST_CHECK struct sonde_error *gzip_compress(const struct buffer *plain, struct buffer *packed);

/* The same on up to @jobs threads, which do not change the result. Write errors stay on the stream.
 */
MUST_CHECK struct sonde_error *gzip_write(FILE *stream, const struct buffer *plain,
					  unsigned int jobs);
