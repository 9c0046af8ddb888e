/* The names that CPU vendors give their events, from libpfm4. It knows only the local CPU. */
#pragma once

#include "os/machine.h"

/* Sets the type and the configs. NOT_FOUND if there is no such event. */
MUST_CHECK struct sonde_error *vendor_encode(const char *name, struct perf_event_attr *attr);

/* The strings last only for the call. */
typedef struct sonde_error *vendor_visitor(void *context, const char *name,
					   const char *description);

/* Visits every event of this machine's CPU, once for each of its unit masks. */
MUST_CHECK struct sonde_error *vendor_for_each(vendor_visitor *visit, void *context);
