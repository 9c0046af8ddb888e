#include "exporter/push/credentials.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

#define FILE_LIMIT_BYTES (64 << 10)
#define SCHEME "Bearer "

void credentials_free(struct credentials *credentials)
{
	users_free(&credentials->users);
	buffer_free(&credentials->token_file);
}

static struct sonde_error *read_user(const char *path, struct credentials *credentials)
{
	TRY(users_read(&credentials->users, path));
	if (credentials->users.list.count > 1)
		return error_new(SONDE_ERROR_FORMAT, "%s has more than one line of NAME:PASSWORD",
				 path);
	credentials->user = credentials->users.list.items;
	return NULL;
}

static struct sonde_error *read_token(const char *path, struct credentials *credentials)
{
	struct buffer *text = &credentials->token_file;

	TRY(file_read(path, FILE_LIMIT_BYTES, text));
	if (!text->bytes.count)
		return error_new(SONDE_ERROR_FORMAT, "%s is empty", path);
	if (strlen(buffer_string(text)) != text->bytes.count)
		return error_new(SONDE_ERROR_FORMAT, "%s is not text in UTF-8", path);

	char *token = words_trim(text->bytes.items + text_mark_bytes(text->bytes.items));

	if (!strncasecmp(token, SCHEME, strlen(SCHEME)))
		token = words_trim(token + strlen(SCHEME));
	credentials->token = token;
	/* Anything else could end the header, and start another. */
	while (isgraph((unsigned char)*token))
		token++;
	if (*token || token == credentials->token)
		return error_new(SONDE_ERROR_FORMAT, "%s should hold one token, and nothing else",
				 path);
	return NULL;
}

struct sonde_error *credentials_read(const struct push_settings *settings,
				     struct credentials *credentials)
{
	if (settings->basic_auth_path)
		return read_user(settings->basic_auth_path, credentials);
	return settings->token_path ? read_token(settings->token_path, credentials) : NULL;
}
