/* Posts to one server through libcurl, several requests at a time, and keeps the connections. */
#pragma once

#include "base/buffer.h"
#include "exporter/push/settings.h"

enum {
	CLIENT_REQUEST_LIMIT = 32
};

struct client_answer {
	/* The request's. Null if none has ended. */
	void *context;
	/* Why there is no answer, or null. The request may have arrived all the same. */
	struct sonde_error *error;
	long status;
	bool is_html;
	/* 0 unless the server has said. */
	uint64_t retry_after_s;
	/* Its start. */
	struct buffer body;
	/* That holds the password or the token, and so must not be shown. */
	bool repeats_secret;
};

void client_answer_free(struct client_answer *answer);

struct client;

/* Checks @settings, which must outlive it, and the files that they name. It connects to nothing. */
MUST_CHECK struct sonde_error *client_new(const struct push_settings *settings,
					  struct client **client);
void client_free(struct client *client);
DEFINE_CLEANUP(struct client, client_free)

/* How many requests are under way. */
size_t client_load(const struct client *client);

/*
 * Starts a request, with the credentials that their file holds now. @target is a path and a query,
 * to follow the server's URL. @body must last until the answer, and @context must not be null.
 */
MUST_CHECK struct sonde_error *client_post(struct client *client, const char *target,
					   const struct buffer *body, void *context);

/*
 * Returns when a request has ended, when @fd can be read unless it is -1, at @deadline_ns on
 * CLOCK_MONOTONIC, or sooner. @answer starts zeroed.
 */
MUST_CHECK struct sonde_error *client_wait(struct client *client, uint64_t deadline_ns, int fd,
					   struct client_answer *answer);

/* Drops all requests and connections, so that the next reads the files of TLS again. */
void client_disconnect(struct client *client);
