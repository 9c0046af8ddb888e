/* The agents that come with this sonde, one for each architecture. */
#pragma once

#include "base/buffer.h"

/* Ends with null. */
extern const char *const agent_architectures[];

/* For a device whose `uname -m` is @machine. */
MUST_CHECK struct sonde_error *agents_choose(const char *machine, const char **architecture);

/*
 * Fills the empty @image. The agent is looked for in $SONDE_AGENTS, or else near the running
 * program, as a build tree and an installation have it.
 */
MUST_CHECK struct sonde_error *agents_load(const char *architecture, struct buffer *image);
