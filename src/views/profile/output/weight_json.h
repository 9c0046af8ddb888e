/* The members that every row of a profile has in JSON. */
#pragma once

#include "format/json.h"
#include "views/profile/profile.h"

static inline void weight_write_json(struct json *json, struct profile_weight weight)
{
	json_u64(json, "samples", weight.samples);
	json_u64(json, "period", weight.period);
}
