/* Finding a command's file, as execvp() does. */
#pragma once

/* Opens the regular file that @name stands for, or returns -1. */
int program_open(const char *name);
