/* The terminal interface of `sonde report --tui` and `sonde top`. */
#pragma once

#include "views/profile/live_profile.h"
#include "views/report/output/writers.h"

/* Adds to @needs what the interface takes. */
void tui_require(struct sample_options *needs);

/*
 * Runs until the user leaves. @report says how the table starts out, with the first of its events
 * that has samples. @notes has the warnings so far and gains more. With @live, which may be null,
 * the profile comes from there, and the interface also ends when that does.
 */
MUST_CHECK struct sonde_error *tui_run(const struct report *report, struct notes *notes,
				       struct live_profile *live);
