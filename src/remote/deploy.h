/* From a shell on a device to a running agent, which is copied there if need be. */
#pragma once

#include "base/notes.h"
#include "remote/transport.h"

struct deploy_options {
	/* Run the agent as root. */
	bool sudo;
	/* Null, or the only folder of the device below which the agent may be kept. */
	const char *folder;
	/* As for link_open(). */
	uint64_t silence_ns;
	struct notes *notes;
	/* Null, or the Android package that is to be measured. See remote/app.h. */
	const char *app;

	/* For sudo: the password itself, or a way to ask the user for it. Either may be null. */
	const char *password;
	struct sonde_error *(*prompt)(const char *url, bool was_wrong, struct buffer *password);
	const char *url;
};

/* Afterwards the transport carries frames. */
MUST_CHECK struct sonde_error *deploy(struct transport *transport,
				      const struct deploy_options *options);

/*
 * For other dealings with the shell. Has it run @script, unless that is null, and appends what
 * follows PROTOCOL_MARK on the next line that starts so.
 */
MUST_CHECK struct sonde_error *deploy_ask(struct transport *transport,
					  const struct deploy_options *options,
					  struct buffer *script, struct buffer *answer);

void deploy_append_quoted(struct buffer *text, const char *word);
