/* Telling the user's code from that of the system, of runtimes and of packages, for --own. */
#pragma once

#include "replay/site.h"

/* Of one of the frames at @site. @file is null if it is not known. */
bool code_is_foreign(const struct site *site, const char *function, const char *file);
