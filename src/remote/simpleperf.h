/* Having a phone's own simpleperf record an app, where Android lets no other program do so. */
#pragma once

#include "remote/deploy.h"

struct simpleperf_run {
	const struct target_address *address;
	const struct deploy_options *options;
	/* Those of `simpleperf record`, but for --app and -o. */
	string_vec arguments;
	/* Gets the recording. @name is for messages. */
	int fd;
	const char *name;
};

/* Records the app of the options, until simpleperf ends or a signal asks for a stop. */
MUST_CHECK struct sonde_error *simpleperf_record(const struct simpleperf_run *run,
						 uint64_t *size_bytes);
