/* Reading the recordings of a comparison, and pairing their events. */
#pragma once

#include "views/diff/comparison.h"

/*
 * Adds a diff for the event @name, or for each if that is null. In every recording, the program ran
 * @repeats times.
 */
MUST_CHECK struct sonde_error *recordings_diff(struct comparison *comparison, const char *name,
					       unsigned int repeats);
