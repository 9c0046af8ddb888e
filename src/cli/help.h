/* Help, written from the commands' definitions. */
#pragma once

#include "cli/command.h"

/* Lists the commands whose names start with @prefix. */
void help_write_overview(FILE *stream, const char *prefix);

void help_write_command(FILE *stream, const struct command *command);
