/*
 * What an answer of Pyroscope's /ingest means. Its status says little: 422 stands for a bad
 * profile, but also for a limit on the rate and for a store that is down, and 400 may be a proxy's.
 * So a profile is given up only if the answer names the profile itself as the cause.
 */
#pragma once

#include "exporter/push/client.h"

enum verdict {
	VERDICT_ACCEPTED,
	/* For good. */
	VERDICT_INVALID,
	VERDICT_TOO_LARGE,
	/* For good, like all else of that time. */
	VERDICT_TOO_OLD,
	/* For now, like all else of that time: one of the two clocks is wrong. */
	VERDICT_TOO_NEW,
	/* For now. Series that the server already has are still accepted. */
	VERDICT_TOO_MANY_SERIES,
	/* The cause may be the server's state, or this profile. */
	VERDICT_FAILED,
	/* No other profile would fare better. */
	VERDICT_UNAVAILABLE,
};

enum verdict verdict_of(const struct client_answer *answer);

/* Why a profile was not accepted, for the log. */
MAKES_ERROR struct sonde_error *verdict_explain(const struct client_answer *answer);
