/* The agents that come with this sonde, one for each architecture. */
#pragma once

#include "base/buffer.h"

/*
 * Fills the empty @image with the agent for a device whose `uname -m` is @machine. It is looked for
 * in $SONDE_AGENTS, or else near the running program, as a build tree and an installation have it.
 */
MUST_CHECK struct sonde_error *agents_load(const char *machine, struct buffer *image);
