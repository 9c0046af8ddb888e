/* The text of source files, which may have moved since they were compiled. */
#pragma once

#include "base/notes.h"

/* Where to look before the path that the debug info gives. All may be left zero. */
struct source_paths {
	/* Each is "OLD=NEW", for paths in the folder OLD. */
	string_vec maps;
	/* Goes before the path, once its first @strip_count folders are taken off. */
	const char *prefix;
	unsigned int strip_count;
};
