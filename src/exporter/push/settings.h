/* Where profiles are pushed to, and as whom. */
#pragma once

#include "base/vec.h"

/* Each string may be null. */
struct push_settings {
	const char *url;
	const char *tenant;
	/* Each as NAME=VALUE. */
	string_vec labels;
	const char *basic_auth_path, *token_path;
	/* Those may be sent without TLS. */
	bool allows_plain_credentials;
	const char *ca_path, *certificate_path, *key_path;
	/* For one request. 0 for the default. */
	uint64_t timeout_ns;
};
