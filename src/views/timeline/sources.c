#include "views/timeline/sources.h"

#include "binary/binary.h"
#include "trace/recorded_calls.h"
#include "trace/text.h"
#include "views/timeline/reconstruct.h"

struct sonde_error *timeline_read_recording(struct timeline *timeline, struct recording *recording,
					    const struct call_options *options)
{
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;

	TRY(reconstruction_new(timeline, recording->notes, &reconstruction));
	TRY(recorded_calls_send(recording, options, reconstruction_sink(reconstruction)));
	return reconstruction_finish(reconstruction, options->jobs);
}

struct sonde_error *timeline_read_text(struct timeline *timeline,
				       const struct recording_options *input)
{
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;
	/* Text has its names already, so a binary that is missing is not worth a warning. */
	struct binary_options quiet = { .symfs = input->symfs };
	CLEANUP(binary_set_freep) struct binary_set *binaries = NULL;

	TRY(reconstruction_new(timeline, input->notes, &reconstruction));

	const struct branch_sink *sink = reconstruction_sink(reconstruction);

	if (isatty(input->fd))
		notes_inform(input->notes, "reading text from the terminal; end it with Ctrl-D");
	TRY(branch_text_read(input->fd, input->path, sink, input->notes));
	TRY(binary_set_new(&quiet, &binaries));
	TRY(branch_text_find_symbols(sink->functions, binaries));
	return reconstruction_finish(reconstruction, input->jobs);
}
