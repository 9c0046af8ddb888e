#include "remote/connection.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "remote/app.h"

enum {
	/* Long enough for the agent to end what it started. */
	PARTING_PATIENCE_MS = 5000,
};

struct connection {
	const char *url;
	struct transport transport;
	struct link *link;
	atomic_bool has_parted;
	/* Keep each answer with its request. */
	pthread_mutex_t turns[LANE_COUNT];
};

struct sonde_error *connection_open(const struct target_address *target,
				    const struct deploy_options *options,
				    struct connection **result)
{
	CLEANUP(connection_closep) struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return error_no_memory();
	connection->url = target->url;
	for (int lane = 0; lane < LANE_COUNT; lane++)
		pthread_mutex_init(&connection->turns[lane], NULL);
	TRY(transport_open(&connection->transport, target));

	struct sonde_error *error =
		(options->app ? app_deploy : deploy)(&connection->transport, options);
	if (error)
		return transport_explain(&connection->transport,
					 error_wrap(error, "cannot use %s", target->url));
	TRY(link_open(connection->transport.fd, connection->transport.fd, options->silence_ns,
		      &connection->link));
	*result = TAKE(connection);
	return NULL;
}

void connection_close(struct connection *connection)
{
	if (connection->link) {
		bool is_silent = link_is_silent(connection->link);

		link_close(connection->link);
		if (!is_silent)
			transport_drain(&connection->transport, PARTING_PATIENCE_MS);
	}
	transport_close(&connection->transport);
	free(connection);
}

void connection_part(struct connection *connection)
{
	connection->has_parted = !error_discard(
		connection_send(connection, LANE_QUERY, ASK_GOODBYE, &(struct wire){ 0 }));
}

void connection_break(struct connection *connection, struct sonde_error *reason)
{
	link_break(connection->link, reason);
}

struct sonde_error *connection_check(struct connection *connection)
{
	if (!connection->has_parted)
		TRY_WRAP(link_check(connection->link), "lost the connection to %s",
			 connection->url);
	return NULL;
}

/* If @error, which may be null, comes of a broken link, this words it so. */
static struct sonde_error *explain(struct connection *connection, struct sonde_error *error)
{
	return error ? error_first(connection_check(connection), error) : NULL;
}

struct sonde_error *connection_send(struct connection *connection, enum lane lane,
				    enum message_type type, const struct wire *request)
{
	return explain(connection, link_send(connection->link, (struct frame_label){ lane, type },
					     &request->bytes, false));
}

static struct sonde_error *receive(struct connection *connection, enum lane lane,
				   struct wire *reply)
{
	struct sonde_error *error = NULL;
	struct link_frame frame = { 0 };

	TRY(explain(connection, link_receive(connection->link, lane, &frame)));
	wire_begin_reading(reply, &frame.payload);
	if (frame.label.type == REPLY_DONE)
		return NULL;
	if (frame.label.type == REPLY_FAILED)
		wire_error(reply, &error);
	return error ?: error_new(SONDE_ERROR_FORMAT, "the agent's answer makes no sense");
}

struct sonde_error *connection_call(struct connection *connection, enum lane lane,
				    enum message_type type, struct wire *wire)
{
	LOCK_SCOPE(&connection->turns[lane]);
	TRY(connection_send(connection, lane, type, wire));
	return receive(connection, lane, wire);
}

void connection_signal(struct connection *connection, int signal)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_put(&wire, signal);
	error_discard(connection_call(connection, LANE_QUERY, ASK_SIGNAL, &wire));
}

void download_abandon(struct download *download)
{
	CLEANUP(wire_free) struct wire reply = { 0 };

	for (; download->unanswered; download->unanswered--)
		error_discard(receive(download->connection, download->lane, &reply));
}

struct sonde_error *download_next(struct download *download, struct buffer *piece)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	/* If the link is broken, what came before that is still to be had. */
	while (download->unanswered < LINK_WINDOW) {
		error_discard(
			connection_send(download->connection, download->lane, ASK_READ, &wire));
		download->unanswered++;
	}
	download->unanswered--;
	TRY(receive(download->connection, download->lane, &wire));
	buffer_free(piece);
	*piece = TAKE(wire.bytes);
	if (!piece->bytes.count)
		download_abandon(download);
	return NULL;
}
