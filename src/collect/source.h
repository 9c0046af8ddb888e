/* Where a recorder's records come from: this machine, or a device at the end of a connection. */
#pragma once

#include "base/buffer.h"
#include "capture/capture.h"
#include "runtime/jit_sink.h"

/* An implementation embeds this. The recorder trusts nothing that comes out of it. */
struct record_source {
	/* The events, with their ids, and the machine. It does not change. */
	const struct meta *meta;
	/* The records' paths and addresses are this machine's. */
	bool is_local;
	/* Null, or set before start(). It is used during next(). */
	struct jit_sink *jit_sink;
	/* The command's, once the stream has ended. */
	int exit_status;

	/* Returns when sampling has begun and the command runs. */
	struct sonde_error *(*start)(struct record_source *source);
	/* Appends whole records in the host's byte order, in rounds, as capture_next() does. */
	struct sonde_error *(*next)(struct record_source *source, struct buffer *records,
				    bool *ended);

	/* These two are called on another thread, during next() and after the stream has ended. */
	void (*stop)(struct record_source *source, enum stop_extent extent);
	struct sonde_error *(*fetch)(struct record_source *source,
				     const struct file_request *request, int *fd);
};
