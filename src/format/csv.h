/* Rows of separated values, quoted as RFC 4180 asks. Write errors stay on the stream. */
#pragma once

#include <stdio.h>

#include "base/macros.h"

struct csv {
	FILE *stream;
	/* Null means a comma. */
	const char *separator;

	bool in_row;
};

/* Text that a spreadsheet would run as a formula gets an apostrophe in front. */
void csv_text(struct csv *csv, const char *text);

/* For fields that sonde makes itself, such as numbers. They are written as they are. */
PRINTF_LIKE(2, 3) void csv_printf(struct csv *csv, const char *format, ...);

void csv_end_row(struct csv *csv);
