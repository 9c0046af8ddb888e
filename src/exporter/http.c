#include "exporter/http.h"

#include <microhttpd.h>
#include <strings.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/dynlib.h"
#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "exporter/listen.h"
#include "exporter/users.h"
#include "format/gzip.h"

#define MHD_FUNCTIONS(X)                        \
	X(MHD_add_response_header)              \
	X(MHD_basic_auth_get_username_password) \
	X(MHD_create_response_from_buffer)      \
	X(MHD_destroy_response)                 \
	X(MHD_free)                             \
	X(MHD_get_connection_info)              \
	X(MHD_get_connection_values)            \
	X(MHD_get_daemon_info)                  \
	X(MHD_get_timeout)                      \
	X(MHD_lookup_connection_value)          \
	X(MHD_queue_response)                   \
	X(MHD_resume_connection)                \
	X(MHD_run)                              \
	X(MHD_start_daemon)                     \
	X(MHD_stop_daemon)                      \
	X(MHD_suspend_connection)
DEFINE_DYNLIB(mhd, MHD_FUNCTIONS, "libmicrohttpd.so.12", "libmicrohttpd12", "the exporter")

/* For a connection's first request to arrive, and then from each answer to the next request. */
#define FIRST_REQUEST_NS (10 * NS_PER_SECOND)
#define NEXT_REQUEST_NS (90 * NS_PER_SECOND)

enum {
	CONNECTION_LIMIT = 128,
	/* Those that have been dropped count for the library until it has seen them close. */
	LIBRARY_CONNECTION_LIMIT = CONNECTION_LIMIT + 32,
	REQUEST_LIMIT_BYTES = 32 << 10,
	UNSENT_LIMIT_BYTES = 64 << 20,
	PEM_LIMIT_BYTES = 1 << 20,
};

/* There is one for each connection, which has one request at a time. */
struct http_request {
	TAILQ_ENTRY(http_request) link;
	struct http_server *server;
	struct MHD_Connection *connection;
	uint64_t deadline_ns;
	size_t unsent_bytes;
	bool is_deferred, is_dropped;
};

struct http_server {
	struct http_options options;
	struct MHD_Daemon *daemon;
	struct buffer url, certificate, key;
	struct users users;
	/* Those not dropped, from the one that has been quiet for longest. */
	TAILQ_HEAD(, http_request) connections;
	size_t connection_count, unsent_bytes;
	bool is_stopping;
};

static void forget_answer(struct http_request *request)
{
	request->server->unsent_bytes -= TAKE(request->unsent_bytes);
}

static void forget_connection(struct http_request *request)
{
	if (request->is_dropped)
		return;
	request->is_dropped = true;
	forget_answer(request);
	TAILQ_REMOVE(&request->server->connections, request, link);
	request->server->connection_count--;
}

/* The library sees the connection end, and closes it. */
static void hang_up(struct MHD_Connection *connection)
{
	shutdown(mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd,
		 SHUT_RDWR);
}

static void drop(struct http_request *request)
{
	forget_connection(request);
	hang_up(request->connection);
}

static void enforce_limits(struct http_server *server, const struct http_request *newest)
{
	uint64_t now_ns = clock_monotonic_ns();

	for (struct http_request *request = TAILQ_FIRST(&server->connections), *next; request;
	     request = next) {
		bool is_in_the_way =
			server->connection_count > CONNECTION_LIMIT ||
			(server->unsent_bytes > UNSENT_LIMIT_BYTES && request->unsent_bytes);

		next = TAILQ_NEXT(request, link);
		if (request == newest || request->is_deferred)
			continue;
		if (is_in_the_way)
			trouble_report(server->options.troubles, TROUBLE_HTTP,
				       error_new(SONDE_ERROR_LIMIT,
						 "too many clients, so the slowest was dropped"));
		if (is_in_the_way || now_ns >= request->deadline_ns)
			drop(request);
	}
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http_server *server = context;
	struct http_request *request = *state;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (request)
			forget_connection(request);
		free(request);
		return;
	}
	request = *state = malloc(sizeof(*request));
	if (!request) {
		hang_up(connection);
		return;
	}
	*request = (struct http_request){ .server = server,
					  .connection = connection,
					  .deadline_ns = clock_monotonic_ns() + FIRST_REQUEST_NS };
	TAILQ_INSERT_TAIL(&server->connections, request, link);
	server->connection_count++;
	enforce_limits(server, request);
}

static void on_completion(void *context UNUSED, struct MHD_Connection *connection UNUSED,
			  void **request, enum MHD_RequestTerminationCode code UNUSED)
{
	if (*request)
		forget_answer(*request);
}

static const char *header(const struct http_request *request, const char *name)
{
	return mhd.MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(const struct http_request *request, const char *name)
{
	return mhd.MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct parameter_check {
	const char *const *names;
	size_t count;
	uint64_t seen;
	struct sonde_error *error;
};

static enum MHD_Result check_parameter(void *context, enum MHD_ValueKind kind UNUSED,
				       const char *name, const char *value)
{
	struct parameter_check *check = context;
	size_t index = 0;

	/* As between two ampersands. */
	if (!*name && !value)
		return MHD_YES;
	/* The library looks names up in any case. */
	while (index < check->count && strcasecmp(check->names[index], name) != 0)
		index++;
	if (index == check->count)
		check->error = error_new(SONDE_ERROR_USAGE, "there is no parameter '%s'", name);
	else if (!value || check->seen & 1ULL << index)
		check->error = error_new(SONDE_ERROR_USAGE, "%s takes one value", name);
	check->seen |= 1ULL << index;
	return check->error ? MHD_NO : MHD_YES;
}

struct sonde_error *http_check_parameters(const struct http_request *request,
					  const char *const *names, size_t count)
{
	struct parameter_check check = { names, count };

	mhd.MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter,
				      &check);
	return check.error;
}

/* As in "br, gzip;q=0.5", where a weight of 0 is a refusal. */
static bool accepts_gzip(const struct http_request *request)
{
	CLEANUP(freep)
	char *codings = strdup(header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING) ?: "");

	for (char *rest = codings, *coding; (coding = words_next(&rest, ","));) {
		if (strcasecmp(words_next(&coding, ";"), "gzip") != 0)
			continue;

		const char *weight = coding ? strchr(coding, '=') : NULL;
		return !weight || strtod(weight + 1, NULL) > 0;
	}
	return false;
}

static struct sonde_error *queue_answer(struct http_request *request, enum http_status status,
					const char *content_type, struct buffer *body)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };
	bool packs = text_starts_with(content_type, "text/") && accepts_gzip(request);
	struct buffer *sent = packs ? &packed : body;
	const char *const headers[][2] = {
		{ MHD_HTTP_HEADER_CONTENT_TYPE, content_type },
		{ MHD_HTTP_HEADER_CONTENT_ENCODING, packs ? "gzip" : NULL },
		{ MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING },
		{ "X-Content-Type-Options", "nosniff" },
		{ MHD_HTTP_HEADER_ALLOW, status == HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL },
		{ MHD_HTTP_HEADER_WWW_AUTHENTICATE,
		  status == HTTP_UNAUTHORIZED ? "Basic realm=\"sonde\"" : NULL },
	};

	TRY(packs ? gzip_compress(body, &packed) : buffer_check(body));

	struct MHD_Response *response = mhd.MHD_create_response_from_buffer(
		sent->bytes.count, sent->bytes.items, MHD_RESPMEM_MUST_FREE);
	if (!response)
		return error_no_memory();
	request->unsent_bytes = TAKE(sent->bytes).count;
	request->server->unsent_bytes += request->unsent_bytes;

	bool queued = true;
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		if (headers[i][1])
			queued &=
				mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
	queued = queued && mhd.MHD_queue_response(request->connection, status, response);
	mhd.MHD_destroy_response(response);
	return queued ? NULL : error_new(SONDE_ERROR_OTHER, "cannot answer a request");
}

void http_answer(struct http_request *request, enum http_status status, const char *content_type,
		 struct buffer *body)
{
	struct http_server *server = request->server;

	request->deadline_ns = clock_monotonic_ns() + NEXT_REQUEST_NS;
	TAILQ_REMOVE(&server->connections, request, link);
	TAILQ_INSERT_TAIL(&server->connections, request, link);
	if (trouble_report(server->options.troubles, TROUBLE_HTTP,
			   queue_answer(request, status, content_type, body)))
		drop(request);
	buffer_free(body);
	if (TAKE(request->is_deferred))
		mhd.MHD_resume_connection(request->connection);
	enforce_limits(server, request);
}

void http_answer_text(struct http_request *request, enum http_status status, const char *text)
{
	struct buffer body = { 0 };

	buffer_printf(&body, "%s\n", text);
	http_answer(request, status, "text/plain; charset=utf-8", &body);
}

void http_defer(struct http_request *request)
{
	request->is_deferred = true;
	mhd.MHD_suspend_connection(request->connection);
}

static bool is_admitted(const struct http_request *request, const char *path)
{
	const struct http_server *server = request->server;
	char *password = NULL;

	if (!server->users.list.count || strcmp(path, server->options.public_path) == 0)
		return true;

	char *name = mhd.MHD_basic_auth_get_username_password(request->connection, &password);
	bool admitted = name && password && users_admit(&server->users, name, password);

	mhd.MHD_free(name);
	mhd.MHD_free(password);
	return admitted;
}

/* An answer to the headers alone closes the connection, so that a body is never read. */
static void screen_headers(struct http_request *request, const char *method, const char *path)
{
	const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		http_answer_text(request, HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
	else if ((length && strcmp(length, "0") != 0) ||
		 header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
		http_answer_text(request, HTTP_CONTENT_TOO_LARGE, "a request may have no body");
	else if (!is_admitted(request, path))
		http_answer_text(request, HTTP_UNAUTHORIZED, "a name and a password are needed");
}

/* Called once for the headers, and again when the request is whole. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version UNUSED,
				  const char *body UNUSED, size_t *body_bytes UNUSED, void **state)
{
	const struct http_server *server = context;
	struct http_request *request =
		mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	if (!request || request->is_dropped || server->is_stopping)
		return MHD_NO;
	if (*state)
		server->options.handle(server->options.context, request, path);
	else
		screen_headers(request, method, path);
	*state = request;
	return MHD_YES;
}

uint64_t http_serve(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	uint64_t wake_ns = UINT64_MAX;
	const struct http_request *request;

	enforce_limits(server, NULL);
	mhd.MHD_run(server->daemon);
	if (mhd.MHD_get_timeout(server->daemon, &wait_ms))
		wake_ns = clock_monotonic_ns() + wait_ms * NS_PER_MS;
	TAILQ_FOREACH (request, &server->connections, link)
		if (!request->is_deferred)
			wake_ns = MIN(wake_ns, request->deadline_ns);
	return wake_ns;
}

void http_stop(struct http_server *server)
{
	server->is_stopping = true;
	if (server->daemon) {
		/* Sends what is ready, and takes back the connections that were deferred. */
		mhd.MHD_run(server->daemon);
		mhd.MHD_stop_daemon(server->daemon);
	}
	buffer_free(&server->url);
	buffer_free(&server->certificate);
	buffer_free(&server->key);
	users_free(&server->users);
	free(server);
}

static struct sonde_error *read_secrets(struct http_server *server)
{
	const struct http_settings *settings = &server->options.settings;

	if (settings->users_path)
		TRY(users_read(&server->users, settings->users_path));
	if (!settings->key_path)
		return NULL;
	TRY(file_read(settings->certificate_path, PEM_LIMIT_BYTES, &server->certificate));
	return file_read(settings->key_path, PEM_LIMIT_BYTES, &server->key);
}

static struct sonde_error *start_daemon(struct http_server *server, int fd)
{
	const struct http_settings *settings = &server->options.settings;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, fd },
		{ MHD_OPTION_CONNECTION_LIMIT, LIBRARY_CONNECTION_LIMIT },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_LIMIT_BYTES },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completion },
		/* Without TLS, the list ends here. */
		{ settings->key_path ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0,
		  server->key.bytes.items },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate.bytes.items },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END },
	};

	server->daemon = mhd.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (settings->key_path ? MHD_USE_TLS : 0),
		0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	if (server->daemon)
		return NULL;
	if (!settings->key_path)
		return error_new(SONDE_ERROR_OTHER, "cannot start the HTTP server");
	return error_new(
		SONDE_ERROR_FORMAT,
		"cannot start TLS with the certificate %s and the key %s\n"
		"both must be PEM and belong together, and the key must have no passphrase",
		settings->certificate_path, settings->key_path);
}

struct sonde_error *http_start(const struct http_options *options, struct http_server **server)
{
	CLEANUP(http_stopp) struct http_server *made = calloc(1, sizeof(*made));
	int fd;

	if (!made)
		return error_no_memory();
	made->options = *options;
	TAILQ_INIT(&made->connections);
	TRY(mhd_load());
	TRY(read_secrets(made));
	buffer_append_string(&made->url, options->settings.key_path ? "https://" : "http://");
	TRY(listen_at(options->settings.address, &fd, &made->url));
	/* The library owns the socket from here on. */
	TRY(start_daemon(made, fd));
	*server = TAKE(made);
	return NULL;
}

const char *http_url(const struct http_server *server)
{
	return buffer_string(&server->url);
}

int http_fd(const struct http_server *server)
{
	return mhd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}
