/* The names that -c, -d and -S were tried on, so as to say what a misspelt one may have meant. */
#pragma once

#include "base/notes.h"
#include "replay/filter.h"

enum name_kind {
	NAME_OF_COMMAND,
	NAME_OF_LIBRARY,
	NAME_OF_FUNCTION,
	NAME_KIND_COUNT
};

/* A zeroed one is empty. */
struct met_names {
	struct intern_table of_kind[NAME_KIND_COUNT];
};

/* It costs nothing unless @filter goes by that kind. */
MUST_CHECK struct sonde_error *met_names_add(struct met_names *met,
					     const struct sample_filter *filter,
					     enum name_kind kind, const char *name);

/* Warns of each name in @filter that matches none. */
MUST_CHECK struct sonde_error *met_names_assess(const struct met_names *met,
						const struct sample_filter *filter,
						struct notes *notes);

void met_names_free(struct met_names *met);
