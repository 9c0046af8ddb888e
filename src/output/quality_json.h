/* The "quality" member that every JSON document about a recording has. */
#pragma once

#include "analysis/quality.h"
#include "output/json.h"

void quality_write_json(struct json *json, const struct quality *quality);
