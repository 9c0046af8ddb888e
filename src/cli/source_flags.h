/* The flags of every command that shows source lines beside instructions. */
#pragma once

#include "cli/command.h"
#include "views/annotate/annotate.h"

/* They fill a struct annotate_options. The command frees its @paths.maps. */
extern const struct flag source_flags[];
