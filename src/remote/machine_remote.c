/* A device as a struct machine. The context is its connection. */
#include "remote/connection.h"

static struct sonde_error *ask(const struct machine *machine, enum message_type type,
			       struct wire *wire)
{
	return connection_call((struct connection *)machine->context, LANE_QUERY, type, wire);
}

static struct sonde_error *remote_read(const struct machine *machine, const char *path,
				       size_t limit_bytes, struct buffer *content)
{
	CLEANUP(wire_free) struct wire wire = { 0 };
	struct sonde_error *error = NULL;
	const void *bytes;
	size_t size_bytes;

	wire_string(&wire, &path);
	wire_put(&wire, limit_bytes);
	TRY(ask(machine, ASK_READ_PATH, &wire));
	wire_bytes(&wire, &bytes, &size_bytes);
	wire_error(&wire, &error);
	if (wire_require(&wire, size_bytes <= limit_bytes))
		buffer_append(content, bytes, size_bytes);
	return error_first(wire_check(&wire) ?: buffer_check(content), error);
}

static struct sonde_error *remote_list(const struct machine *machine, const char *path,
				       struct arena *arena, string_vec *names)
{
	CLEANUP(wire_free) struct wire wire = { .arena = arena };
	CLEANUP(vec_free) string_vec found = { 0 };

	wire_string(&wire, &path);
	TRY(ask(machine, ASK_LIST_PATH, &wire));
	wire_strings(&wire, &found);
	TRY(wire_check(&wire));
	return vec_append(names, found.items, found.count);
}

static struct sonde_error *remote_probe(const struct machine *machine,
					const struct perf_event_attr *attr, int cpu, int *errnum)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_struct(&wire, (struct perf_event_attr *)attr, sizeof(*attr));
	wire_put(&wire, cpu);
	TRY(ask(machine, ASK_PROBE, &wire));
	*errnum = wire_get(&wire);
	return wire_check(&wire);
}

static struct sonde_error *remote_identify(const struct machine *machine,
					   struct machine_identity *identity)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	*identity = (struct machine_identity){ 0 };
	TRY(ask(machine, ASK_IDENTITY, &wire));
	wire_identity(&wire, identity);
	return wire_check(&wire);
}

struct machine connection_machine(struct connection *connection)
{
	return (struct machine){
		.read = remote_read,
		.list = remote_list,
		.probe = remote_probe,
		.identify = remote_identify,
		.context = connection,
	};
}
