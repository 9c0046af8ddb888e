/*
 * An HTTP server for GET and HEAD that runs on its caller's thread and never waits for a client.
 * When a limit is reached it drops the connection that has been quiet for longest, not the newest,
 * so that no number of slow clients keeps a scraper out.
 */
#pragma once

#include "base/buffer.h"
#include "exporter/trouble.h"

enum http_status {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_CONTENT_TOO_LARGE = 413,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_SERVER_ERROR = 500,
	HTTP_UNAVAILABLE = 503,
};

struct http_server;
struct http_request;

/* What the user chooses. All but @address may be null. */
struct http_settings {
	/* As for listen_at(). */
	const char *address;
	/* PEM files, both or neither. */
	const char *certificate_path, *key_path;
	/* As for users_read(). */
	const char *users_path;
};

struct http_options {
	struct http_settings settings;
	/* The one path that needs no password. */
	const char *public_path;
	/* Answers the request, or defers it. */
	void (*handle)(void *context, struct http_request *request, const char *path);
	void *context;
	struct troubles *troubles;
};

MUST_CHECK struct sonde_error *http_start(const struct http_options *options,
					  struct http_server **server);

/* Every deferred request must have been answered. */
void http_stop(struct http_server *server);
DEFINE_CLEANUP(struct http_server, http_stop)

/* Such as "http://127.0.0.1:9777". */
const char *http_url(const struct http_server *server);

/* Readable when http_serve() has work. */
int http_fd(const struct http_server *server);

/* Never blocks. Returns when to call it again even if nothing happens. */
uint64_t http_serve(struct http_server *server);

/* From the query, decoded. Null if it is absent. */
const char *http_parameter(const struct http_request *request, const char *name);

/* Fails unless each parameter is one of these, of which there are under 64, and has one value. */
MUST_CHECK struct sonde_error *http_check_parameters(const struct http_request *request,
						     const char *const *names, size_t count);

/* The request stays valid until it is answered, which may then be at any time. */
void http_defer(struct http_request *request);

/* Takes over @body's content. Text is compressed if the client accepts that. */
void http_answer(struct http_request *request, enum http_status status, const char *content_type,
		 struct buffer *body);

/* With a line of plain text. */
void http_answer_text(struct http_request *request, enum http_status status, const char *text);
