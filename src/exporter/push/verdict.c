#include "exporter/push/verdict.h"

#define MESSAGE_START "\"message\":\""
#define PREAMBLE_END " failed: "
#define NO_TENANT "no org id"
#define PROFILE_TIME "outside of ingestion window (profile timestamp: "
#define WINDOW_START "window starts at "

enum {
	STATUS_BAD_REQUEST = 400,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_NOT_FOUND = 404,
	STATUS_TOO_LARGE = 413,
	STATUS_TARGET_TOO_LONG = 414,
	STATUS_UNPROCESSABLE = 422,
	STATUS_TOO_MANY_REQUESTS = 429,
	STATUS_SERVER_ERROR = 500,

	TIME_LENGTH = sizeof("YYYY-MM-DD hh:mm:ss") - 1,
	SHOWN_BYTES = 220,
};

/* A message has a profile's labels in single quotes, where a job's name could say anything. */
static bool opens_with(const char *body, const char *words)
{
	return memmem(body, strcspn(body, "'"), words, strlen(words));
}

static const char *after_labels(const char *body)
{
	return strrchr(body, '\'') ?: body;
}

static enum verdict judge_invalid(const char *body)
{
	const char *time = strstr(after_labels(body), PROFILE_TIME);

	if (!time)
		return strstr(after_labels(body), "exceeds the") ? VERDICT_TOO_LARGE
								 : VERDICT_INVALID;

	/* Both are in UTC, and so are in the order of their text. */
	const char *start = strstr(time, WINDOW_START);

	return start && strncmp(time + strlen(PROFILE_TIME), start + strlen(WINDOW_START),
				TIME_LENGTH) <= 0
		       ? VERDICT_TOO_OLD
		       : VERDICT_TOO_NEW;
}

enum verdict verdict_of(const struct client_answer *answer)
{
	const char *body = buffer_string(&answer->body);
	long status = answer->status;

	if (answer->error || opens_with(body, NO_TENANT))
		return VERDICT_UNAVAILABLE;
	/* A page is a proxy's form for logging in, or what some other path serves. */
	if (status / 100 == 2)
		return answer->is_html ? VERDICT_UNAVAILABLE : VERDICT_ACCEPTED;
	if (status == STATUS_TOO_LARGE || status == STATUS_TARGET_TOO_LONG)
		return VERDICT_TOO_LARGE;
	if ((status == STATUS_BAD_REQUEST || status == STATUS_UNPROCESSABLE) &&
	    opens_with(body, "invalid_argument"))
		return judge_invalid(body);
	if (status != STATUS_UNPROCESSABLE && status != STATUS_TOO_MANY_REQUESTS &&
	    status != STATUS_SERVER_ERROR)
		return VERDICT_UNAVAILABLE;
	return opens_with(body, "active series limit") ? VERDICT_TOO_MANY_SERIES : VERDICT_FAILED;
}

static const char *guess_cause(const struct client_answer *answer)
{
	if (opens_with(buffer_string(&answer->body), NO_TENANT))
		return "it wants a tenant; give one with --push-tenant";
	if (answer->status == STATUS_UNAUTHORIZED || answer->status == STATUS_FORBIDDEN)
		return "it does not accept the credentials";
	if (answer->status / 100 == 3)
		return "redirects are not followed; give the URL that it leads to";
	if (answer->status == STATUS_NOT_FOUND || answer->status / 100 == 2)
		return "Pyroscope's API is not at that URL";
	return NULL;
}

/* Only Pyroscope's own message is shown, without its preamble and the labels, which are long. */
static void append_message(const char *body, struct buffer *out)
{
	const char *message = strstr(body, MESSAGE_START);

	if (!message)
		return;
	message += strlen(MESSAGE_START);
	if (opens_with(message, PREAMBLE_END))
		message = strstr(message, PREAMBLE_END) + strlen(PREAMBLE_END);

	const char *labels = strchr(message, '\''), *rest = after_labels(message);
	const char *end = strstr(rest, "\"}") ?: strchrnul(rest, '\n');
	int shown = labels ? (int)MIN(labels - message, SHOWN_BYTES / 2) : 0;

	buffer_printf(out, ": %.*s%s%.*s", shown, message, labels ? "'..." : "",
		      (int)MIN(end - rest, SHOWN_BYTES - shown), rest);
}

struct sonde_error *verdict_explain(const struct client_answer *answer)
{
	CLEANUP(buffer_free) struct buffer cause = { 0 };

	if (answer->error)
		return error_new(SONDE_ERROR_OTHER, "%s", sonde_error_message(answer->error));
	if (guess_cause(answer))
		buffer_printf(&cause, ": %s", guess_cause(answer));
	else if (!answer->repeats_secret)
		append_message(buffer_string(&answer->body), &cause);
	return error_new(SONDE_ERROR_OTHER, "the server answers %ld%s", answer->status,
			 buffer_string(&cause));
}
