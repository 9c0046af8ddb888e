#include "exporter/series.h"

#include "base/clock.h"
#include "count/scale.h"

#define RATIO_PERIOD_NS (60 * NS_PER_SECOND)
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

void series_table_init(struct series_table *table, size_t event_count)
{
	*table = (struct series_table){ .event_count = event_count };
	TAILQ_INIT(&table->all);
}

static void remove_series(struct series_table *table, struct series *series)
{
	series_map_remove(&table->by_labels, series->labels);
	TAILQ_REMOVE(&table->all, series, link);
	free(series->labels);
	free(series);
}

void series_table_free(struct series_table *table)
{
	while (!TAILQ_EMPTY(&table->all))
		remove_series(table, TAILQ_FIRST(&table->all));
	series_map_free(&table->by_labels);
}

/*
 * A byte that is not printable UTF-8 becomes U+FFFD and two hexadecimal digits, and so does each
 * byte of a real U+FFFD. The usual \xNN would be ambiguous: systemd puts that very text in names.
 */
void labels_append_value(struct buffer *labels, const char *value, const char *escaped)
{
	while (*value) {
		size_t length = text_starts_with(value, REPLACEMENT_CHARACTER)
					? 0
					: text_printable_length(value);

		if (strchr(escaped, *value))
			buffer_append_string(labels, "\\");
		if (length)
			buffer_append(labels, value, length);
		else
			buffer_printf(labels, REPLACEMENT_CHARACTER "%02x", (unsigned char)*value);
		value += length ?: 1;
	}
}

void labels_append(struct buffer *labels, const char *name, const char *value)
{
	if (!*value)
		return;
	buffer_printf(labels, "%s%s=\"", labels->bytes.count ? "," : "", name);
	labels_append_value(labels, value, "\"\\");
	buffer_append_string(labels, "\"");
}

struct sonde_error *series_acquire(struct series_table *table, const struct buffer *labels,
				   struct series **series)
{
	TRY(buffer_check(labels));

	struct series **found = series_map_find(&table->by_labels, buffer_string(labels));
	if (found) {
		*series = *found;
		(*series)->users++;
		return NULL;
	}

	CLEANUP(freep) char *text = strdup(buffer_string(labels));
	CLEANUP(freep)
	struct series *made = calloc(1, sizeof(*made) + table->event_count * sizeof(*made->events));
	if (!text || !made)
		return error_no_memory();
	TRY(series_map_set(&table->by_labels, text, made));
	*made = (struct series){ .labels = TAKE(text), .state = STATE_FAILED, .users = 1 };
	made->older_ns = made->newer_ns = clock_monotonic_ns();
	TAILQ_INSERT_TAIL(&table->all, made, link);
	*series = TAKE(made);
	return NULL;
}

void series_release(struct series *series)
{
	series->users--;
	series->released_ns = clock_monotonic_ns();
}

void series_backdate(struct series *series, uint64_t start_ns)
{
	series->older_ns = MIN(series->older_ns, start_ns);
	series->newer_ns = MIN(series->newer_ns, start_ns);
}

/* A map keeps its largest size, which a burst of short jobs would otherwise leave behind. */
static struct sonde_error *shrink_index(struct series_table *table)
{
	CLEANUP(series_map_free) struct series_map smaller = { 0 };

	series_for_each (series, table)
		TRY(series_map_set(&smaller, series->labels, series));
	series_map_free(&table->by_labels);
	table->by_labels = TAKE(smaller);
	return NULL;
}

bool series_table_expire(struct series_table *table, uint64_t grace_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	size_t before = table->by_labels.count;

	for (struct series *series = TAILQ_FIRST(&table->all), *next; series; series = next) {
		next = TAILQ_NEXT(series, link);
		if (!series->users && now_ns - series->released_ns >= grace_ns)
			remove_series(table, series);
	}
	if (table->by_labels.count == before)
		return false;
	if (table->by_labels.count < table->by_labels.capacity / 8)
		error_discard(shrink_index(table));
	return true;
}

void series_table_mark(struct series_table *table)
{
	uint64_t now_ns = clock_monotonic_ns(), last_read_ns = table->read_ns;

	table->read_ns = now_ns;
	if (now_ns < table->next_mark_ns)
		return;
	table->next_mark_ns = now_ns + RATIO_PERIOD_NS;
	series_for_each (series, table) {
		series->older_ns = series->newer_ns;
		series->newer_ns = MAX(series->newer_ns, last_read_ns);
		for (size_t i = 0; i < table->event_count; i++) {
			series->events[i].older = series->events[i].newer;
			series->events[i].newer = series->events[i].total;
		}
	}
}

struct sonde_reading series_recent(const struct series_event *event)
{
	struct sonde_reading since = event->older;

	return reading_advance(&since, event->total);
}

double series_running_ratio(const struct series_event *event)
{
	struct sonde_reading recent = series_recent(event);
	struct sonde_count count = scale_none(recent.enabled_ns ? recent : event->total);

	return count_running_share(&count);
}
