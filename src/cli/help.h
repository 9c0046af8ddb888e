/* Help, written from the commands' definitions. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* Lists the commands whose names start with @prefix. */
void help_write_overview(FILE *stream, const char *prefix);

void help_write_command(FILE *stream, const struct command *command);

/* Appends what @flag does, and its choices. */
void help_describe_flag(const struct flag *flag, struct buffer *text);

void help_write_perf_flags(FILE *stream, const struct command *command);
void help_write_perf_commands(FILE *stream);
