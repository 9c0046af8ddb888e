/* The report on contended cache lines. Write errors stay on the stream. */
#pragma once

#include "views/c2c/c2c.h"

struct c2c_report {
	const struct c2c *c2c;
	/* Only the totals. */
	bool totals_only;
	/* In text, long names are shortened unless this is set. */
	bool full_names;
};

MUST_CHECK struct sonde_error *c2c_write_text(const struct c2c_report *report, FILE *stream);
void c2c_write_json(const struct c2c_report *report, FILE *stream);
