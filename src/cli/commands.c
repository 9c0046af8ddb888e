/* The list of commands. Each is defined in the file of its name. */
#include "cli/command.h"

extern const struct command store_list_command, store_clear_command;

const struct command *const commands[] = {
	&store_list_command,
	&store_clear_command,
	NULL,
};
