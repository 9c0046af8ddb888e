/* --last, --switch-output and --switch-max-files. */
#pragma once

#include "cli/command.h"
#include "record/flight.h"

/* They fill a struct flight_plan. */
extern const struct flag flight_flags[];

MUST_CHECK struct sonde_error *flight_flags_check(const struct flight_plan *plan);
