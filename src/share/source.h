/* Readings from a leader's counters, for `sonde stat --shared`. */
#pragma once

#include "count/source.h"
#include "share/client.h"

struct shared_source_options {
	/* As for share_client_connect(). Like @machine, it must outlive the source. */
	const char *name;
	const struct machine *machine;
	/* A place for each attached thread, and not one for all of them. */
	bool per_thread;
	/* Replace the request's events with all that the leader has. */
	bool takes_leaders_events;
};

/*
 * Fails, and leaves @request as it was, unless a leader can serve it. If that leader ends, counting
 * goes on with the kernel's own counters where this user may open them, and otherwise with the next
 * leader. It holds a struct workload.
 */
MUST_CHECK struct sonde_error *shared_source_new(const struct shared_source_options *options,
						 const struct count_request *request,
						 struct count_source **source);
