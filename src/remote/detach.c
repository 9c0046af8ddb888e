#include "remote/detach.h"

static struct sonde_error *ask_about(struct connection *connection, enum message_type type,
				     const char *label, const struct measurement *measurement)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_string(&wire, &label);
	if (measurement)
		wire_measurement(&wire, (struct measurement *)measurement);
	return connection_call(connection, LANE_QUERY, type, &wire);
}

struct sonde_error *detach_start(struct connection *connection, const char *label,
				 const struct measurement *measurement)
{
	return ask_about(connection, ASK_START_DETACHED, label, measurement);
}

struct sonde_error *detach_stop(struct connection *connection, const char *label)
{
	return ask_about(connection, ASK_STOP_DETACHED, label, NULL);
}

struct sonde_error *detach_remove(struct connection *connection, const char *label)
{
	return ask_about(connection, ASK_REMOVE_DETACHED, label, NULL);
}

struct sonde_error *detach_list(struct connection *connection, struct arena *arena,
				detached_state_vec *states)
{
	CLEANUP(wire_free) struct wire wire = { .arena = arena };

	TRY(connection_call(connection, LANE_QUERY, ASK_LIST_DETACHED, &wire));
	wire_detached_states(&wire, states);
	return wire_check(&wire);
}
