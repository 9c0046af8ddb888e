#include "remote/detach.h"

static struct sonde_error *ask_about(struct connection *connection, enum message_type type,
				     const char *label)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_string(&wire, &label);
	return connection_call(connection, LANE_QUERY, type, &wire);
}

struct sonde_error *detach_start(struct connection *connection, const char *label, bool is_paused,
				 const struct measurement *measurement)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_string(&wire, &label);
	wire_put(&wire, is_paused);
	wire_measurement(&wire, (struct measurement *)measurement);
	return connection_call(connection, LANE_QUERY, ASK_START_DETACHED, &wire);
}

static struct sonde_error *ask_to_steer(struct connection *connection, struct steering steering)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_steering(&wire, &steering);
	return connection_call(connection, LANE_QUERY, ASK_STEER_DETACHED, &wire);
}

struct sonde_error *detach_steer(struct connection *connection, const struct steering *steering)
{
	struct sonde_error *first = NULL;

	if (steering->action != STEER_STOP)
		return ask_to_steer(connection, *steering);
	/* What is wrong with a run is told when it is stopped. */
	error_discard(ask_to_steer(connection, (struct steering){ STEER_SHUT, steering->labels }));
	vec_for_each (label, &steering->labels)
		first = error_first(first, ask_about(connection, ASK_STOP_DETACHED, *label));
	return first;
}

struct sonde_error *detach_remove(struct connection *connection, const char *label)
{
	return ask_about(connection, ASK_REMOVE_DETACHED, label);
}

struct sonde_error *detach_list(struct connection *connection, struct arena *arena,
				detached_state_vec *states)
{
	CLEANUP(wire_free) struct wire wire = { .arena = arena };

	TRY(connection_call(connection, LANE_QUERY, ASK_LIST_DETACHED, &wire));
	wire_detached_states(&wire, states);
	return wire_check(&wire);
}
