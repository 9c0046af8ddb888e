/* What a recording's header says about the machine that it is made on. */
#pragma once

#include "os/machine.h"
#include "perfdata/meta.h"

/*
 * Adds the names, CPUs, PMUs and clocks of this machine to @meta, whose events are there already,
 * and the formats of the tracepoints among them.
 */
MUST_CHECK struct sonde_error *describe_machine(const struct machine *machine, struct meta *meta);
