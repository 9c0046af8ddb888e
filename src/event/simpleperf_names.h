/* simpleperf's names for the events of the Arm architecture, such as raw-l1d-cache-refill. */
#pragma once

#include "base/macros.h"

enum {
	ARM_NAME_BYTES = 64
};

/* Spells @name as Arm does. False unless it is in simpleperf's style. */
bool simpleperf_name_translate(const char *name, char arm_name[ARM_NAME_BYTES]);
