/* What the name of an event, as perf prints it, says of its samples. */
#pragma once

#include "base/intern.h"

/* From the worst guide to where time goes, to the best. */
enum event_pace {
	PACE_IRREGULAR,
	PACE_CYCLES,
	/* Its periods are nanoseconds. */
	PACE_CLOCK,
	/* A clock whose samples include waits, each of which is stamped at its end. */
	PACE_WALL_CLOCK,
};

/* "cycles", from "cycles:u", "cycles/period=50/u" or "cpu_core/cycles/". */
struct slice sampled_event_name(struct slice printed);

/* For a result of the above. */
enum event_pace sampled_event_pace(struct slice name);
