#include "record/output.h"

#include "perfdata/framing.h"

struct sonde_error *output_open(struct output *output, const struct flight_options *options)
{
	const struct sink *sink = options->sink;

	*output = (struct output){ .jit_names = options->jit_names, .notes = options->notes };
	if (options->plan.archive)
		return archive_new(options, &output->archive);
	if (flight_is_planned(&options->plan))
		return flight_new(options, &output->flight);
	return writer_new(&(struct writer_options){ sink->fd, sink->name, sink->is_stream,
						    options->compression_level },
			  options->meta, &output->writer);
}

void output_close(struct output *output)
{
	writer_free(output->writer);
	flight_free(output->flight);
	archive_free(output->archive);
}

struct sonde_error *output_add(struct output *output, const struct record *record)
{
	if (output->archive)
		return archive_add(output->archive, record);
	if (output->flight)
		return flight_add(output->flight, record);
	output->has_unflushed = true;
	return writer_add(output->writer, record->bytes, record->size_bytes);
}

struct sonde_error *output_add_all(struct output *output, const struct buffer *records)
{
	struct record record;

	TRY(buffer_check(records));
	for (struct cursor rest = cursor_over(records->bytes.items, records->bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		TRY(output_add(output, &record));
	return NULL;
}

/*
 * What is written is in order already, so a round may end anywhere. A reader holds a round's
 * samples until it has ended, so even from a pipe it has their names in time.
 */
struct sonde_error *output_flush(struct output *output, const struct buffer *native_names,
				 bool is_last)
{
	CLEANUP(buffer_free) struct buffer jit_names = { 0 };

	if (output->archive)
		return archive_flush(output->archive, native_names, is_last);
	if (output->flight)
		return flight_add_names(output->flight, native_names)
			       ?: flight_flush(output->flight);
	if (output->jit_names)
		TRY(jit_names_build(output->jit_names, is_last, &jit_names));
	TRY(output_add_all(output, native_names));
	TRY(output_add_all(output, &jit_names));
	if (TAKE(output->has_unflushed))
		TRY(writer_end_round(output->writer));
	return writer_flush(output->writer);
}

void output_prune(struct output *output, const struct process_news *news)
{
	uint64_t needed_from_ns = output->flight ? flight_start_ns(output->flight) : news->now_ns;

	if (output->jit_names)
		notes_demote(output->notes,
			     jit_names_prune(output->jit_names, news, needed_from_ns));
}

struct sonde_error *output_finish(struct output *output, bool is_complete)
{
	if (output->archive)
		return NULL;
	if (output->flight)
		return flight_finish(output->flight, is_complete);
	if (is_complete)
		TRY(writer_finish(output->writer));
	if (output->jit_names)
		notes_demote(output->notes, jit_names_store_maps(output->jit_names));
	return NULL;
}
