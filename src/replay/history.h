/* For each of many ids, a value that changes over time. A zeroed history is empty and ready. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* A place in the order of records: by time, and among equal times by position. */
struct moment {
	uint64_t time_ns;
	uint64_t position;
};

/* After every record so far, for callers that look things up as they go. */
#define MOMENT_LATEST ((struct moment){ UINT64_MAX, UINT64_MAX })

static inline bool moment_precedes(struct moment a, struct moment b)
{
	return a.time_ns != b.time_ns ? a.time_ns < b.time_ns : a.position < b.position;
}

/* From @since to before @until. A zeroed one is empty. */
struct moment_span {
	struct moment since, until;
};

static inline bool moment_span_holds(const struct moment_span *span, struct moment moment)
{
	return !moment_precedes(moment, span->since) && moment_precedes(moment, span->until);
}

struct history_change {
	struct moment since;
	const void *value;
};

typedef VEC(struct history_change) history_change_vec;
DEFINE_MAP(history_map, uint64_t, history_change_vec, hash_u64, equal_u64)

struct history {
	struct history_map changes;
};

/* A change that comes too late for its moment takes effect after the last one. */
MUST_CHECK struct sonde_error *history_set(struct history *history, int32_t id, struct moment since,
					   const void *value);

/* Null before the first change. */
const void *history_get(const struct history *history, int32_t id, struct moment moment);

/* Narrows @span, which holds @moment, to where the value does not change. */
void history_narrow(const struct history *history, int32_t id, struct moment moment,
		    struct moment_span *span);

/* 0 if there was none. */
uint64_t history_last_change_ns(const struct history *history, int32_t id);

/* The earliest value that is not null. */
const void *history_first(const struct history *history, int32_t id);

void history_free(struct history *history);
