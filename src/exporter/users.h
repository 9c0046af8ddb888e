/* Who may scrape, for HTTP's basic authentication. */
#pragma once

#include "base/buffer.h"

struct user {
	const char *name, *password;
};

/* A zeroed one is empty and ready. */
struct users {
	VEC(struct user) list;
	struct buffer text;
};

/* The file has lines of NAME:PASSWORD, at least one, and may have comments and empty lines. */
MUST_CHECK struct sonde_error *users_read(struct users *users, const char *path);
void users_free(struct users *users);

/* The time that this takes does not tell how much of a guess was right. */
bool users_admit(const struct users *users, const char *name, const char *password);
