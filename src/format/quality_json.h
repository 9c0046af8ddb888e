/* The "quality" member that every JSON document about a recording has. */
#pragma once

#include "format/json.h"
#include "replay/quality.h"

void quality_write_json(struct json *json, const struct quality *quality);
