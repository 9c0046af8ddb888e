/* What a pusher has done. Another process may read it meanwhile, from shared memory. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum refusal {
	REFUSAL_INVALID,
	REFUSAL_TOO_LARGE,
	REFUSAL_TOO_OLD,
	/* Too old as well, and from before pushing was turned on, so that nothing has gone wrong.
	 */
	REFUSAL_BEFORE_PUSH,
	REFUSALS
};

struct push_progress {
	/* Profiles. */
	_Atomic uint64_t sent, refused[REFUSALS];
	/* Those that are followed by another try. */
	_Atomic uint64_t failures;
	_Atomic uint64_t damaged_files, waiting_files;
	/* When the oldest began to wait, in seconds since 1970, or 0. */
	_Atomic uint64_t oldest_waiting_s;
};
