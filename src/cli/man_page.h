/* Manual pages in roff, written from the commands' definitions. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* Appends the name of @command's page, such as "sonde-sched-record". */
void man_page_name(const struct command *command, struct buffer *name);

void man_page_write_overview(FILE *stream);
void man_page_write_command(FILE *stream, const struct command *command);
