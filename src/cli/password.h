/* The password for sudo on a device. It is never in a command line or the environment. */
#pragma once

#include "base/buffer.h"

/* Appends the first line of @fd, and reads no further. */
MUST_CHECK struct sonde_error *password_read(int fd, struct buffer *password);

bool password_can_prompt(void);

/* Asks on the terminal, with no echo. Processes that ask at the same time take turns. */
MUST_CHECK struct sonde_error *password_prompt(const char *url, bool was_wrong,
					       struct buffer *password);
