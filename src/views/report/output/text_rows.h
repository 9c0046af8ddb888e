/* A report's rows as text: figures and then keys, fitted to the terminal. */
#pragma once

#include "views/report/output/text_parts.h"

/* Ends with what was left out, if anything. */
MUST_CHECK struct sonde_error *report_text_write_rows(struct report_text *text);
