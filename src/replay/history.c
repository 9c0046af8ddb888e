#include "replay/history.h"

struct sonde_error *history_set(struct history *history, int32_t id, struct moment since,
				const void *value)
{
	struct history_map_entry *entry;

	TRY(history_map_insert(&history->changes, (uint32_t)id, &entry, NULL));
	history_change_vec *changes = &entry->value;
	if (changes->count && moment_precedes(since, vec_last(changes)->since))
		since = vec_last(changes)->since;
	return vec_push(changes, (struct history_change){ since, value });
}

/* How many of the changes have taken effect. */
static inline size_t count_past(const history_change_vec *changes, struct moment moment)
{
	if (!changes || !changes->count)
		return 0;
	if (likely(!moment_precedes(moment, vec_last(changes)->since)))
		return changes->count;
	return PARTITION_POINT(i, changes->count,
			       !moment_precedes(moment, changes->items[i].since));
}

const void *history_get(const struct history *history, int32_t id, struct moment moment)
{
	const history_change_vec *changes = history_map_find(&history->changes, (uint32_t)id);
	size_t past = count_past(changes, moment);

	return past ? changes->items[past - 1].value : NULL;
}

void history_narrow(const struct history *history, int32_t id, struct moment moment,
		    struct moment_span *span)
{
	const history_change_vec *changes = history_map_find(&history->changes, (uint32_t)id);
	size_t past = count_past(changes, moment);

	if (past && moment_precedes(span->since, changes->items[past - 1].since))
		span->since = changes->items[past - 1].since;
	if (changes && past < changes->count &&
	    moment_precedes(changes->items[past].since, span->until))
		span->until = changes->items[past].since;
}

uint64_t history_last_change_ns(const struct history *history, int32_t id)
{
	const history_change_vec *changes = history_map_find(&history->changes, (uint32_t)id);

	return changes && changes->count ? vec_last(changes)->since.time_ns : 0;
}

const void *history_first(const struct history *history, int32_t id)
{
	const history_change_vec *changes = history_map_find(&history->changes, (uint32_t)id);

	for (size_t i = 0; changes && i < changes->count; i++)
		if (changes->items[i].value)
			return changes->items[i].value;
	return NULL;
}

void history_free(struct history *history)
{
	map_for_each (entry, &history->changes)
		vec_free(&entry->value);
	history_map_free(&history->changes);
}
