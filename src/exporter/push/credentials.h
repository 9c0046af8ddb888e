/* The password or the token for a server. No message ever holds either. */
#pragma once

#include "exporter/push/settings.h"
#include "exporter/users.h"

/* A zeroed one is empty and ready. */
struct credentials {
	/* Null where the settings name no such file. */
	const struct user *user;
	const char *token;

	struct users users;
	struct buffer token_file;
};

MUST_CHECK struct sonde_error *credentials_read(const struct push_settings *settings,
						struct credentials *credentials);
void credentials_free(struct credentials *credentials);
