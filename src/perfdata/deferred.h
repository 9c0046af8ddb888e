/*
 * From Linux 6.19 the user's part of a call chain can be deferred: the sample ends in a cookie, and
 * the chain follows in a record of its own when the thread leaves the kernel. This joins the two.
 */
#pragma once

#include "perfdata/record.h"

/* In a chain, the cookie follows this. A sample that keeps them has no user frames. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Among the attribute's flags, after sigtrap. The headers that sonde builds with lack it. */
enum {
	DEFER_CALLCHAIN_BIT = 38
};

static inline bool attr_defers_chains(const struct perf_event_attr *attr)
{
	const uint8_t *flags = (const uint8_t *)&attr->read_format + sizeof(attr->read_format);
	int bit = DEFER_CALLCHAIN_BIT % 8;

	return flags[DEFER_CALLCHAIN_BIT / 8] >>
		       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 7 - bit : bit) &
	       1;
}

static inline bool chain_is_deferred(const struct words *chain)
{
	return chain->count >= 2 && words_at(chain, chain->count - 2) == CONTEXT_USER_DEFERRED;
}

struct chain_joiner;

MUST_CHECK struct sonde_error *chain_joiner_new(struct chain_joiner **joiner);
void chain_joiner_free(struct chain_joiner *joiner);
DEFINE_CLEANUP(struct chain_joiner, chain_joiner_free)

/* Copies the record. The deferred chains themselves are used up. */
MUST_CHECK struct sonde_error *chain_joiner_push(struct chain_joiner *joiner,
						 const struct record *record);

/*
 * Yields the records in the order in which they came, each valid until the next call of either
 * function. Until @is_over, record->bytes is null while a sample waits for its chain.
 */
MUST_CHECK struct sonde_error *chain_joiner_pop(struct chain_joiner *joiner,
						const struct meta *meta, bool is_over,
						struct record *record);
