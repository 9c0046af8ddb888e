/* A long text, formatted in batches on all cores and written in order. */
#pragma once

#include "base/buffer.h"
#include "base/stages.h"

/* The members are as in struct stages. */
struct parallel_text {
	size_t batch_bytes;
	void (*free_batch)(void *batch);
	struct sonde_error *(*take)(void *context, void *batch, bool *is_last);
	/* Appends to @text, which is empty. */
	struct sonde_error *(*format)(void *context, const void *batch, unsigned int worker,
				      struct buffer *text);
};

/* A write error ends it, and stays on the stream and in errno. */
MUST_CHECK struct sonde_error *parallel_text_write(const struct parallel_text *source,
						   unsigned int jobs, void *context, FILE *stream);
