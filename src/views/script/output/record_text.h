/* Single records as text, in the words of perf. Write errors stay on the stream. */
#pragma once

#include <stdio.h>

#include "replay/recording.h"

/* One line, which starts with "PERF_RECORD_". For a type that no view reads, that is just a name.
 */
MUST_CHECK struct sonde_error *record_write_line(FILE *stream, const struct record *record);

/* As `perf report -D`: its bytes, and then its fields. @record is the latest of @recording. */
MUST_CHECK struct sonde_error *record_write_dump(FILE *stream, const struct recording *recording,
						 const struct record *record);
