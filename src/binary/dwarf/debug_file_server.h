/* Downloads from the debuginfod servers in $DEBUGINFOD_URLS, into that library's own cache. */
#pragma once

#include "binary/dwarf/debug_file.h"

enum server_file {
	SERVER_BINARY,
	SERVER_DEBUG_FILE,
};

bool debug_server_is_set(void);

/*
 * @id is in hexadecimal and @name is for the progress line. Yields no file if no server has it, and
 * an error if it could not be asked. The caller checks that the file is the one it asked for.
 */
MUST_CHECK struct sonde_error *debug_server_fetch(enum server_file kind, const char *id,
						  const char *name, struct notes *notes,
						  struct found_file *file);
