#include "format/parallel_text.h"

#include <errno.h>

struct text_job {
	const struct parallel_text *source;
	void *context;
	FILE *stream;
	/* The thread that fails to write need not be the caller's. */
	int errnum;
};

struct piece {
	struct buffer text;
	max_align_t batch[];
};

static void free_piece(void *context, void *batch)
{
	const struct text_job *writer = context;
	struct piece *piece = batch;

	buffer_free(&piece->text);
	writer->source->free_batch(piece->batch);
}

static struct sonde_error *take_piece(void *context, void *batch, bool *is_last)
{
	const struct text_job *writer = context;
	struct piece *piece = batch;

	return writer->source->take(writer->context, piece->batch, is_last);
}

static struct sonde_error *format_piece(void *context, void *batch, unsigned int worker)
{
	const struct text_job *writer = context;
	struct piece *piece = batch;

	buffer_clear(&piece->text);
	TRY(writer->source->format(writer->context, piece->batch, worker, &piece->text));
	return buffer_check(&piece->text);
}

static struct sonde_error *write_piece(void *context, void *batch, bool *is_last)
{
	struct text_job *writer = context;
	const struct buffer *text = &((struct piece *)batch)->text;

	if (fwrite(buffer_string(text), 1, text->bytes.count, writer->stream) < text->bytes.count)
		writer->errnum = errno;
	*is_last = ferror(writer->stream);
	return NULL;
}

struct sonde_error *parallel_text_write(const struct parallel_text *source, unsigned int jobs,
					void *context, FILE *stream)
{
	const struct stages stages = { sizeof(struct piece) + source->batch_bytes, free_piece,
				       take_piece, format_piece, write_piece };
	struct text_job writer = { source, context, stream };

	TRY(stages_run(&stages, jobs, &writer));
	if (writer.errnum)
		errno = writer.errnum;
	return NULL;
}
