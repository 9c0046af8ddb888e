/* Where on a stack a thread asked to wait, as opposed to where the waiting was done. */
#pragma once

#include "views/profile/profile.h"

/* Set the profile and leave the rest zeroed. */
struct site_chooser {
	const struct profile *profile;
	/* By frame: 0 until it has been judged. */
	VEC(uint8_t) owners;
};

struct wait_site {
	/* The node of the user's innermost function, or the nearest thing to one. */
	uint32_t node;
	/* That of the function that it called, unless this is none or a marker. Otherwise 0. */
	uint32_t callee;
};

/* With @for_kernel_lock, the site is the kernel's function that asked for the lock. */
MUST_CHECK struct sonde_error *wait_site_find(struct site_chooser *chooser, uint32_t leaf,
					      bool for_kernel_lock, struct wait_site *site);

/* Replaces @functions by those from the callee outwards, with only the kernel's innermost. */
MUST_CHECK struct sonde_error *wait_site_list(const struct profile *profile, struct wait_site site,
					      string_vec *functions);

/* Whether the function, by its name, takes or gives up one of the kernel's locks. */
bool function_handles_kernel_lock(const char *name);

static inline void site_chooser_free(struct site_chooser *chooser)
{
	vec_free(&chooser->owners);
}
