#include "protocol/steering.h"

void wire_steering(struct wire *wire, struct steering *steering)
{
	WIRE_NUMBER(wire, steering->action);
	wire_require(wire, steering->action <= STEER_ASK);
	if (steering->action == STEER_MARK) {
		wire_string(wire, &steering->phase);
		wire_require(wire, !error_discard(steering_check_phase(steering->phase)));
	}
	wire_strings(wire, &steering->labels);
}

struct sonde_error *steering_check_phase(const char *name)
{
	if (*name && strlen(name) <= PHASE_MAX_NAME_LENGTH)
		return NULL;
	return error_new(SONDE_ERROR_USAGE, "the name of a phase has 1 to %d bytes",
			 PHASE_MAX_NAME_LENGTH);
}
