/* How to reach Pyroscope. These fill a struct push_settings, all but its URL. */
#pragma once

#include "cli/command.h"
#include "exporter/push/settings.h"

extern const struct flag push_flags[];

bool push_flags_are_given(const struct push_settings *settings);
