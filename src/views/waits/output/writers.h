/* The outputs of the views of waits. Write errors stay on the stream. */
#pragma once

#include "format/json.h"
#include "views/waits/overview.h"

struct wait_text_options {
	/* Rows with a smaller share are left out. */
	double min_percent;
	/* With 0, no name is shortened. */
	unsigned int columns;
};

MUST_CHECK struct sonde_error *overview_write_text(FILE *stream, const struct overview *overview,
						   const struct wait_text_options *options);
MUST_CHECK struct sonde_error *wait_table_write_text(FILE *stream, const struct wait_table *table,
						     const struct wait_text_options *options);

/* As the member "waits". */
void wait_table_write_json(struct json *json, const struct wait_table *table);

/*
 * A line for each of the heaviest, as in "  12  3.10 ms  waited in a <- b". Nothing if there are
 * none. A stack with no time has only its count.
 */
MUST_CHECK struct sonde_error *weighed_stacks_write_text(FILE *stream,
							 const struct weighed_stacks *stacks,
							 const char *verb, unsigned int columns);

/* Frames run from the root to the leaf. @count_key names what is counted. */
void weighed_stacks_write_json(struct json *json, const char *key,
			       const struct weighed_stacks *stacks, const char *count_key);
