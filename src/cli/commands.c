/* The list of commands. Each is defined in the file of its name. */
#include "cli/command.h"

const struct command *const commands[] = {
	NULL,
};
