/* Event syntax, against the PMUs of the machine that SONDE_MACHINE_ROOT describes. */
#include "cli/scope_flags.h"
#include "event/parse.h"
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(freep) char *text = strndup((const char *)bytes, size_bytes);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	struct machine machine = scope_flags_machine();

	return text ? event_list_parse(&events, &machine, text) : error_no_memory();
}
