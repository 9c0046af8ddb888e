#include "views/diff/stat_diff.h"

#include <strings.h>

#include "base/buffer.h"

bool stat_series_is(const struct stat_series *series, const char *name)
{
	size_t length = strlen(name);

	return strncasecmp(series->event, name, length) == 0 && strchr(":/", series->event[length]);
}

struct pairing {
	/* Of event and place. Namesakes pair up in order, so each has its turn in its key. */
	struct intern_table keys;
	u32_vec turns[SIDES];
	/* By key. */
	stat_diff_row_vec rows;
	struct buffer text;
};

static void pairing_free(struct pairing *pairing)
{
	intern_table_free(&pairing->keys);
	for (enum side side = 0; side < SIDES; side++)
		vec_free(&pairing->turns[side]);
	vec_free(&pairing->rows);
	buffer_free(&pairing->text);
}

static struct sonde_error *find_key(struct pairing *pairing, uint32_t *key)
{
	TRY(buffer_check(&pairing->text));
	return intern_bytes(&pairing->keys, pairing->text.bytes.items, pairing->text.bytes.count,
			    key);
}

static struct sonde_error *add_series(struct pairing *pairing, enum side side,
				      const struct stat_series *series)
{
	u32_vec *turns = &pairing->turns[side];
	uint32_t key;

	buffer_clear(&pairing->text);
	buffer_printf(&pairing->text, "%s%c%s%c", series->event, '\0', series->place, '\0');
	TRY(find_key(pairing, &key));
	TRY(vec_resize(turns, pairing->keys.strings.count));
	buffer_printf(&pairing->text, "%u", turns->items[key]++);
	TRY(find_key(pairing, &key));
	TRY(vec_resize(&pairing->rows, pairing->keys.strings.count));
	if (series->runs.count)
		pairing->rows.items[key].series[side] = series;
	return NULL;
}

struct sonde_error *stat_diff_build(const struct stat_file files[SIDES], const char *event,
				    struct notes *notes, stat_diff_row_vec *rows)
{
	CLEANUP(pairing_free) struct pairing pairing = { 0 };

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (series, &files[side].series)
			if (!event || stat_series_is(series, event))
				TRY(add_series(&pairing, side, series));

	vec_for_each (row, &pairing.rows) {
		const struct stat_series *before = row->series[BEFORE], *after = row->series[AFTER],
					 *either = before ?: after;

		if (before && after) {
			row->change =
				change_of_runs((struct spread[]){ before->runs, after->runs });
			TRY(vec_push(rows, *row));
		} else if (either) {
			notes_warn(notes, "%s%s%s was counted only %s, and is left out",
				   either->event, *either->place ? " on " : "", either->place,
				   side_name(before ? BEFORE : AFTER));
		}
	}
	return NULL;
}
