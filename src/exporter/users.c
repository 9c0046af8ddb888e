#include "exporter/users.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

#define FILE_LIMIT_BYTES (64 << 10)

void users_free(struct users *users)
{
	vec_free(&users->list);
	buffer_free(&users->text);
}

/* Taken for the password itself, a hash from htpasswd would lock its user out without a word. */
static bool is_hash(const char *password)
{
	static const char *const schemes[] = { "$2a$", "$2b$", "$2y$", "$apr1$",
					       "$5$",  "$6$",  "{SHA}" };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (text_starts_with(password, schemes[i]))
			return true;
	return false;
}

static struct sonde_error *add_user(struct users *users, char *line)
{
	const char *name = words_next(&line, ":");
	const char *password = line ? words_trim(line) : "";

	if (!*name || !*password)
		return error_new(SONDE_ERROR_FORMAT, "expected NAME:PASSWORD");
	if (is_hash(password))
		return error_new(SONDE_ERROR_FORMAT, "expected the password itself, not a hash");
	return vec_push(&users->list, (struct user){ name, password });
}

struct sonde_error *users_read(struct users *users, const char *path)
{
	size_t number = 1;

	TRY(file_read(path, FILE_LIMIT_BYTES, &users->text));
	if (strlen(buffer_string(&users->text)) != users->text.bytes.count)
		return error_new(SONDE_ERROR_FORMAT, "%s is not text in UTF-8", path);

	char *rest = users->text.bytes.count ? users->text.bytes.items : NULL;
	if (rest)
		rest += text_mark_bytes(rest);

	const char *line_end = rest && strchr(rest, '\n') ? "\n" : "\r";
	for (char *line; (line = words_next(&rest, line_end)); number++)
		if (*line && *line != '#')
			TRY_WRAP(add_user(users, line), "%s, line %zu", path, number);
	if (!users->list.count)
		return error_new(SONDE_ERROR_FORMAT, "%s has no line of NAME:PASSWORD", path);
	return NULL;
}

/* @secret is not empty. */
static bool matches_secret(const char *guess, const char *secret)
{
	size_t guess_length = strlen(guess), secret_length = strlen(secret);
	volatile size_t difference = guess_length ^ secret_length;

	for (size_t i = 0; i < guess_length; i++)
		difference |= (unsigned char)(guess[i] ^ secret[i % secret_length]);
	return !difference;
}

bool users_admit(const struct users *users, const char *name, const char *password)
{
	bool admitted = false;

	vec_for_each (user, &users->list) {
		bool is_named = matches_secret(name, user->name);

		admitted |= matches_secret(password, user->password) && is_named;
	}
	return admitted;
}
