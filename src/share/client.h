/* A connection to a leader, and a read-only view of its memory. One thread at a time may use it. */
#pragma once

#include "share/protocol.h"

struct share_client {
	/* Becomes readable when the leader ends. */
	int socket_fd;
	int flush_fd;
	const struct share_board *board;
	const char *accounts, *seats;
	uint64_t last_request_id;
};

/* Null means the default name. NOT_FOUND if no such leader is running. */
MUST_CHECK struct sonde_error *share_client_connect(const char *name, struct share_client **client);

/* Takes over a socket that leads to a leader. */
MUST_CHECK struct sonde_error *share_client_adopt(int socket_fd, struct share_client **client);

/* The leader drops whatever the client was watching. */
void share_client_free(struct share_client *client);
DEFINE_CLEANUP(struct share_client, share_client_free)

/* Costs one load. Once it is false, totals stay as they were; connect again to go on. */
static inline bool share_client_is_alive(const struct share_client *client)
{
	return share_board_is_alive(client->board);
}

/* Lets the client set up other counters before a leader that is told to stop has gone. */
void share_client_ask_for_notice(struct share_client *client);

/* Whether the leader has given that notice, or has ended. It then answers no request. */
bool share_client_must_leave(const struct share_client *client);

/* Finds @event on the board. The error is UNSUPPORTED, and lists what the leader has. */
MUST_CHECK struct sonde_error *share_client_find(const struct share_client *client,
						 const struct event *event, uint32_t *column);

/* The leader's refusal comes back as the error. */
MUST_CHECK struct sonde_error *share_client_ask(struct share_client *client,
						struct share_request request,
						struct share_reply *reply);

void share_client_unwatch(struct share_client *client, uint64_t handle);

/*
 * Credits what is running at this moment, and lets it start counting towards new watches. Call it
 * once after adding a batch of watches, and once before reading a batch.
 */
MUST_CHECK struct sonde_error *share_client_flush(const struct share_client *client);
