/* The socket at which scrapers find the exporter. */
#pragma once

#include "base/buffer.h"

/*
 * @address is HOST:PORT, [IPV6]:PORT, or :PORT for every address. Port 0 stands for any that is
 * free. Appends to @bound what it became.
 */
MUST_CHECK struct sonde_error *listen_at(const char *address, int *fd, struct buffer *bound);
