/* The start of a perf.data, and in file mode the sections that it points to. */
#pragma once

#include "base/notes.h"
#include "perfdata/meta.h"

struct header_kind {
	bool pipe_mode;
	bool swap;
};

/* Recognises a recording by its first PERFDATA_PIPE_HEADER_BYTES, or by all of a shorter input. */
MUST_CHECK struct sonde_error *header_identify(struct cursor start, struct header_kind *kind);

struct header_layout {
	/* As much of the records as the file holds. */
	struct cursor data;
	/* The recorder never came back to write the size. */
	bool unfinished;
	/* The file ends before the stated size. */
	bool cut_short;
	/* More records are in the files data.0, data.1 and so on, beside this one. */
	bool has_more_files;
};

/* Reads a file-mode header. A damaged optional section costs only a warning. */
MUST_CHECK struct sonde_error *header_read(struct cursor file, struct meta *meta,
					   struct notes *notes, struct header_layout *layout);
