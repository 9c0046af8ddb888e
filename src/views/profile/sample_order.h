/* Putting a profile's samples in order of time. */
#pragma once

#include "views/profile/profile.h"

MUST_CHECK struct sonde_error *profile_order_samples(struct profile *profile);
