/* Replacing a sample's registers and stack copy by the call chain that they stand for. */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"
#include "perfdata/truncation.h"

/* Whether samples of this event have a call chain, and all that it takes to unwind one. */
bool flatten_applies(const struct perf_event_attr *attr);

/* Turns such an event's attribute into the one that describes its flattened samples. */
void flatten_attr(struct perf_event_attr *attr);

/* The index of the entry in a call chain at which user space begins, or the chain's length. */
size_t flatten_user_start(const struct words *call_chain);

struct user_chain {
	/* From the leaf outwards. */
	const uint64_t *addresses;
	size_t count;
	enum truncation truncation;
};

/* Appends @record, which was decoded as @sample of the event @attr, with @user as its user part. */
void flatten_sample(struct buffer *out, const struct record *record, const struct sample *sample,
		    const struct perf_event_attr *attr, const struct user_chain *user);
