/*
 * A minute with no samples has no file. These facts tell that from a time when nothing was there to
 * take any. They are decimal nanoseconds since 1970, and are not compressed.
 */
#pragma once

/* From then to the start of this file, the sampler ran and found no job to sample. */
#define FACT_IDLE_SINCE "idle_since_ns"
/* The last fact of a finished file: it has all samples up to then. */
#define FACT_MINUTE_END "minute_end_ns"
