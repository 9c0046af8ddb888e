#include "cli/push_flags.h"

#define FIELD(name) offsetof(struct push_settings, name)

const struct flag push_flags[] = {
	{ 0, "push-tenant", "NAME", FLAG_STRING, FIELD(tenant), "the tenant, as X-Scope-OrgID" },
	{ 0, "push-label", "NAME=VALUE", FLAG_STRINGS, FIELD(labels),
	  "add a label to every profile, such as cluster=west" },
	{ 0, "push-basic-auth", "FILE", FLAG_PATH, FIELD(basic_auth_path),
	  "log in with this file's line of NAME:PASSWORD" },
	{ 0, "push-token", "FILE", FLAG_PATH, FIELD(token_path),
	  "or with the bearer token in this file" },
	{ 0, "push-plain-credentials", NULL, FLAG_ON, FIELD(allows_plain_credentials),
	  "send those even without TLS" },
	{ 0, "push-ca", "FILE", FLAG_PATH, FIELD(ca_path),
	  "trust these certificates, in PEM, and not the system's" },
	{ 0, "push-cert", "FILE", FLAG_PATH, FIELD(certificate_path),
	  "show the server this certificate chain, in PEM" },
	{ 0, "push-key", "FILE", FLAG_PATH, FIELD(key_path), "with this key" },
	{ 0, "push-timeout", "TIME", FLAG_DURATION, FIELD(timeout_ns),
	  "how long a request may take before it is repeated (default: 30s)" },
	{ 0 },
};

bool push_flags_are_given(const struct push_settings *settings)
{
	return settings->tenant || settings->labels.count || settings->basic_auth_path ||
	       settings->token_path || settings->allows_plain_credentials || settings->ca_path ||
	       settings->certificate_path || settings->key_path || settings->timeout_ns;
}
