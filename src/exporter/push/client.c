#include "exporter/push/client.h"

/* Its checks are macros with the names of the functions, which here are fields. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>

#include "base/clock.h"
#include "base/dynlib.h"
#include "exporter/push/credentials.h"

#define CURL_FUNCTIONS(X)           \
	X(curl_easy_cleanup)        \
	X(curl_easy_getinfo)        \
	X(curl_easy_init)           \
	X(curl_easy_setopt)         \
	X(curl_easy_strerror)       \
	X(curl_multi_add_handle)    \
	X(curl_multi_cleanup)       \
	X(curl_multi_info_read)     \
	X(curl_multi_init)          \
	X(curl_multi_perform)       \
	X(curl_multi_poll)          \
	X(curl_multi_remove_handle) \
	X(curl_multi_setopt)        \
	X(curl_multi_strerror)      \
	X(curl_slist_append)        \
	X(curl_slist_free_all)      \
	X(curl_url)                 \
	X(curl_url_cleanup)         \
	X(curl_url_set)
DEFINE_DYNLIB(libcurl, CURL_FUNCTIONS, "libcurl.so.4", "libcurl4", "pushing profiles")

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_SECOND)

enum {
	KEPT_ANSWER_BYTES = 64 << 10,
	LONGEST_WAIT_MS = 60000,
};

struct request {
	/* Null while the slot is free. */
	CURL *handle;
	void *context;
	struct credentials credentials;
	struct curl_slist *headers;
	struct buffer answer;
	char reason[CURL_ERROR_SIZE];
};

struct client {
	const struct push_settings *settings;
	/* Of the URL, without the slashes that it ends with. */
	int url_length;
	/* It holds the connections. Null until there is need of it. */
	CURLM *multi;
	struct request requests[CLIENT_REQUEST_LIMIT];
	size_t load;
};

void client_answer_free(struct client_answer *answer)
{
	sonde_error_free(answer->error);
	buffer_free(&answer->body);
}

/* These messages leave the URL out, since it may hold a secret. */
static struct sonde_error *check_url(const char *url, bool *uses_tls)
{
	*uses_tls = !strncasecmp(url, "https://", strlen("https://"));
	if (!*uses_tls && strncasecmp(url, "http://", strlen("http://")) != 0)
		return error_new(SONDE_ERROR_USAGE,
				 "the server's URL must start with https:// or http://");
	if (strchr(url, '@'))
		return error_new(
			SONDE_ERROR_USAGE,
			"the server's URL has a user in it, which every process could see\n"
			"put NAME:PASSWORD in a file, and give that to --push-basic-auth");
	if (strpbrk(url, "?#"))
		return error_new(SONDE_ERROR_USAGE, "the server's URL must have no ? or # in it");

	CURLU *parsed = libcurl.curl_url();
	if (!parsed)
		return error_no_memory();

	/* With no host, libcurl would take the first word of the path for one. */
	bool is_valid = libcurl.curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
			strstr(url, "://")[strlen("://")] != '/';
	libcurl.curl_url_cleanup(parsed);
	return is_valid ? NULL : error_new(SONDE_ERROR_USAGE, "the server's URL is malformed");
}

static struct sonde_error *check_choices(const struct push_settings *settings, bool uses_tls)
{
	if (settings->basic_auth_path && settings->token_path)
		return error_new(SONDE_ERROR_USAGE,
				 "--push-basic-auth and --push-token exclude each other");
	if (!settings->certificate_path != !settings->key_path)
		return error_new(SONDE_ERROR_USAGE, "--push-cert and --push-key go together");
	if (uses_tls)
		return NULL;
	if (settings->ca_path || settings->certificate_path)
		return error_new(SONDE_ERROR_USAGE,
				 "--push-ca and --push-cert need a URL that starts with https://");
	if ((settings->basic_auth_path || settings->token_path) &&
	    !settings->allows_plain_credentials)
		return error_new(SONDE_ERROR_USAGE,
				 "http:// would show the credentials to the network\n"
				 "use https://, or add --push-plain-credentials");
	return NULL;
}

static struct sonde_error *check_files(const struct push_settings *settings)
{
	const char *paths[] = { settings->ca_path, settings->certificate_path, settings->key_path };
	CLEANUP(credentials_free) struct credentials credentials = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		CLEANUP(fclosep) FILE *file = paths[i] ? fopen(paths[i], "re") : NULL;

		if (paths[i] && !file)
			return error_os(errno, "cannot open %s", paths[i]);
	}
	return credentials_read(settings, &credentials);
}

struct sonde_error *client_new(const struct push_settings *settings, struct client **client)
{
	size_t url_length = strlen(settings->url);
	bool uses_tls;

	TRY(libcurl_load());
	TRY(check_url(settings->url, &uses_tls));
	TRY(check_choices(settings, uses_tls));
	TRY(check_files(settings));
	while (settings->url[url_length - 1] == '/')
		url_length--;
	*client = calloc(1, sizeof(**client));
	if (!*client)
		return error_no_memory();
	(*client)->settings = settings;
	(*client)->url_length = (int)url_length;
	return NULL;
}

static void end_request(struct client *client, struct request *request)
{
	libcurl.curl_multi_remove_handle(client->multi, request->handle);
	libcurl.curl_easy_cleanup(request->handle);
	libcurl.curl_slist_free_all(request->headers);
	credentials_free(&request->credentials);
	buffer_free(&request->answer);
	*request = (struct request){ 0 };
	client->load--;
}

void client_disconnect(struct client *client)
{
	for (size_t i = 0; i < CLIENT_REQUEST_LIMIT; i++)
		if (client->requests[i].handle)
			end_request(client, &client->requests[i]);
	if (client->multi)
		libcurl.curl_multi_cleanup(TAKE(client->multi));
}

void client_free(struct client *client)
{
	client_disconnect(client);
	free(client);
}

size_t client_load(const struct client *client)
{
	return client->load;
}

static struct sonde_error *make_multi(struct client *client)
{
	if (client->multi)
		return NULL;
	client->multi = libcurl.curl_multi_init();
	if (!client->multi)
		return error_no_memory();
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)CLIENT_REQUEST_LIMIT);
	return NULL;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *buffer)
{
	struct buffer *answer = buffer;

	buffer_append(answer, bytes, MIN(size * count, KEPT_ANSWER_BYTES - answer->bytes.count));
	return size * count;
}

static struct sonde_error *check_option(CURLcode code, const char *name)
{
	return code ? error_new(SONDE_ERROR_OTHER, "libcurl refuses %s: %s", name,
				libcurl.curl_easy_strerror(code))
		    : NULL;
}

#define SET(request, option, value) \
	TRY(check_option(libcurl.curl_easy_setopt((request)->handle, option, value), #option))

/* A tarball's libcurl is Debian's, and knows only the first of these. */
static const char *find_system_authorities(void)
{
	static const char *const paths[] = { "/etc/ssl/certs/ca-certificates.crt",
					     "/etc/pki/tls/certs/ca-bundle.crt",
					     "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (access(paths[i], R_OK) == 0)
			return paths[i];
	return NULL;
}

/* libcurl verifies the chain and the name unless it is told not to. */
static struct sonde_error *set_tls(struct request *request, const struct push_settings *settings)
{
	const char *authorities = settings->ca_path ?: find_system_authorities();

	SET(request, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (authorities) {
		SET(request, CURLOPT_CAINFO, authorities);
		/* Or the system's would be trusted too. A build that has no such folder refuses. */
		libcurl.curl_easy_setopt(request->handle, CURLOPT_CAPATH, NULL);
	}
	if (settings->certificate_path) {
		SET(request, CURLOPT_SSLCERT, settings->certificate_path);
		SET(request, CURLOPT_SSLKEY, settings->key_path);
		/* An encrypted key is to fail, and not to wait at a prompt. */
		SET(request, CURLOPT_KEYPASSWD, "");
	}
	return NULL;
}

static struct sonde_error *add_header(struct request *request, const char *start, const char *rest)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "%s%s", start, rest);
	TRY(buffer_check(&line));

	struct curl_slist *headers =
		libcurl.curl_slist_append(request->headers, buffer_string(&line));
	if (!headers)
		return error_no_memory();
	request->headers = headers;
	return NULL;
}

static struct sonde_error *set_headers(struct request *request,
				       const struct push_settings *settings)
{
	const struct credentials *credentials = &request->credentials;

	TRY(credentials_read(settings, &request->credentials));
	if (credentials->user) {
		SET(request, CURLOPT_USERNAME, credentials->user->name);
		SET(request, CURLOPT_PASSWORD, credentials->user->password);
	}
	if (credentials->token)
		TRY(add_header(request, "Authorization: Bearer ", credentials->token));
	if (settings->tenant)
		TRY(add_header(request, "X-Scope-OrgID: ", settings->tenant));
	TRY(add_header(request, "Content-Type: ", "application/octet-stream"));
	/* With no value it is left out, which saves a round trip. */
	TRY(add_header(request, "Expect:", ""));
	SET(request, CURLOPT_HTTPHEADER, request->headers);
	SET(request, CURLOPT_USERAGENT, "sonde/" SONDE_VERSION);
	return NULL;
}

static struct sonde_error *check_multi(CURLMcode code)
{
	return code ? error_new(SONDE_ERROR_OTHER, "libcurl has failed: %s",
				libcurl.curl_multi_strerror(code))
		    : NULL;
}

/* No redirect is followed, so neither credentials nor profiles go anywhere else. */
static struct sonde_error *start_request(struct client *client, struct request *request,
					 const char *target, const struct buffer *body)
{
	const struct push_settings *settings = client->settings;
	uint64_t timeout_ms = (settings->timeout_ns ?: DEFAULT_TIMEOUT_NS) / NS_PER_MS;
	CLEANUP(buffer_free) struct buffer url = { 0 };

	buffer_printf(&url, "%.*s%s", client->url_length, settings->url, target);
	TRY(buffer_check(&url));
	SET(request, CURLOPT_URL, buffer_string(&url));
	SET(request, CURLOPT_POSTFIELDSIZE, (long)body->bytes.count);
	SET(request, CURLOPT_POSTFIELDS, body->bytes.items);
	SET(request, CURLOPT_TIMEOUT_MS, (long)MAX(MIN(timeout_ms, INT32_MAX), 1));
	SET(request, CURLOPT_NOSIGNAL, 1L);
	SET(request, CURLOPT_WRITEFUNCTION, keep_answer);
	SET(request, CURLOPT_WRITEDATA, &request->answer);
	SET(request, CURLOPT_ERRORBUFFER, request->reason);
	TRY(set_tls(request, settings));
	TRY(set_headers(request, settings));
	return check_multi(libcurl.curl_multi_add_handle(client->multi, request->handle));
}

/* There is one. A null @handle finds a free slot. */
static struct request *find_request(struct client *client, const CURL *handle)
{
	struct request *request = client->requests;

	while (request->handle != handle)
		request++;
	return request;
}

struct sonde_error *client_post(struct client *client, const char *target,
				const struct buffer *body, void *context)
{
	if (client->load == CLIENT_REQUEST_LIMIT)
		return error_new(SONDE_ERROR_LIMIT, "too many requests are under way");
	TRY(make_multi(client));

	struct request *request = find_request(client, NULL);

	request->handle = libcurl.curl_easy_init();
	if (!request->handle)
		return error_no_memory();
	request->context = context;
	client->load++;

	struct sonde_error *error = start_request(client, request, target, body);
	if (error)
		end_request(client, request);
	return error;
}

static bool repeats_secret(const struct request *request)
{
	const struct credentials *credentials = &request->credentials;
	const char *secret = credentials->user ? credentials->user->password : credentials->token;

	return secret && strstr(buffer_string(&request->answer), secret);
}

static void read_answer(struct request *request, struct client_answer *answer)
{
	curl_off_t retry_after_s = 0;
	const char *type = NULL;

	libcurl.curl_easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &answer->status);
	libcurl.curl_easy_getinfo(request->handle, CURLINFO_CONTENT_TYPE, &type);
	libcurl.curl_easy_getinfo(request->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
	answer->is_html = type && strcasestr(type, "html");
	answer->retry_after_s = MAX(retry_after_s, 0);
	answer->repeats_secret = repeats_secret(request);
	buffer_swap(&answer->body, &request->answer);
}

static bool take_answer(struct client *client, struct client_answer *answer)
{
	int left;
	const CURLMsg *message = libcurl.curl_multi_info_read(client->multi, &left);

	if (!message)
		return false;

	struct request *request = find_request(client, message->easy_handle);

	answer->context = request->context;
	if (message->data.result == CURLE_OK)
		read_answer(request, answer);
	else
		answer->error = error_new(
			SONDE_ERROR_OTHER, "%s",
			*request->reason ? request->reason
					 : libcurl.curl_easy_strerror(message->data.result));
	end_request(client, request);
	return true;
}

struct sonde_error *client_wait(struct client *client, uint64_t deadline_ns, int fd,
				struct client_answer *answer)
{
	struct curl_waitfd other = { fd, CURL_WAIT_POLLIN };
	int running;

	TRY(make_multi(client));
	TRY(check_multi(libcurl.curl_multi_perform(client->multi, &running)));
	if (take_answer(client, answer))
		return NULL;

	uint64_t now_ns = clock_monotonic_ns();
	uint64_t wait_ms = deadline_ns > now_ns ? (deadline_ns - now_ns) / NS_PER_MS + 1 : 0;

	TRY(check_multi(libcurl.curl_multi_poll(client->multi, &other, fd >= 0,
						(int)MIN(wait_ms, LONGEST_WAIT_MS), NULL)));
	TRY(check_multi(libcurl.curl_multi_perform(client->multi, &running)));
	take_answer(client, answer);
	return NULL;
}
