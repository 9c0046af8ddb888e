/* The public API of <sonde/counters.h>. */
#include <sonde/counters.h>

#include "base/options.h"
#include "count/ledger.h"
#include "count/self.h"

typedef VEC(struct sonde_reading) reading_vec;

struct sonde_counters {
	struct self_counters *self;
	/* Its total has a row for each event. */
	struct ledger ledger;
	reading_vec at_start;
	reading_vec at_stop;
	bool started;
};

void sonde_counters_close(struct sonde_counters *counters)
{
	if (!counters)
		return;
	ledger_free(&counters->ledger);
	vec_free(&counters->at_start);
	vec_free(&counters->at_stop);
	if (counters->self)
		self_counters_free(counters->self);
	free(counters);
}

DEFINE_CLEANUP(struct sonde_counters, sonde_counters_close)

struct sonde_error *sonde_counters_open(const char *events,
					const struct sonde_counters_options *options,
					struct sonde_counters **counters)
{
	CLEANUP(sonde_counters_closep) struct sonde_counters *made = calloc(1, sizeof(*made));
	struct sonde_counters_options known = { 0 };

	*counters = NULL;
	if (!made)
		return error_no_memory();
	TRY(options_copy(&known, sizeof(known), options));

	struct self_options self_options = { known.inherit, known.syscall_only };
	TRY(self_counters_open(events ?: "", self_options, &made->self));

	const struct count_layout *layout = self_counters_layout(made->self);
	TRY(ledger_init(&made->ledger, layout, 0));
	TRY(vec_resize(&made->at_start, count_layout_size(layout)));
	TRY(vec_resize(&made->at_stop, count_layout_size(layout)));
	/* The first read faults its pages in, which the first region should not be charged for. */
	TRY(self_counters_read(made->self, made->at_stop.items));
	*counters = TAKE(made);
	return NULL;
}

/* All the arithmetic waits for the stop, so that little of it falls inside the region. */
struct sonde_error *sonde_counters_start(struct sonde_counters *counters)
{
	if (counters->started)
		return error_new(SONDE_ERROR_USAGE, "the counters have been started already");
	TRY(self_counters_read(counters->self, counters->at_start.items));
	counters->started = true;
	return NULL;
}

struct sonde_error *sonde_counters_stop(struct sonde_counters *counters)
{
	if (!counters->started)
		return error_new(SONDE_ERROR_USAGE, "the counters have not been started");
	counters->started = false;
	TRY(self_counters_read(counters->self, counters->at_stop.items));
	ledger_skip(&counters->ledger, counters->at_start.items);
	return ledger_update(&counters->ledger, counters->at_stop.items, 0);
}

void sonde_counters_reset(struct sonde_counters *counters)
{
	count_table_clear(&counters->ledger.total);
}

size_t sonde_counters_size(const struct sonde_counters *counters)
{
	return counters->ledger.total.rows.count;
}

const char *sonde_counters_name(const struct sonde_counters *counters, size_t index)
{
	if (index >= sonde_counters_size(counters))
		return NULL;
	return counters->ledger.total.rows.items[index].label.event;
}

enum sonde_count_status sonde_counters_get(const struct sonde_counters *counters, size_t index,
					   struct sonde_count *count)
{
	*count = (struct sonde_count){ 0 };
	if (index >= sonde_counters_size(counters))
		return SONDE_NOT_SUPPORTED;

	const struct count_row *row = &counters->ledger.total.rows.items[index];
	*count = row->count;
	return count_row_status(row);
}

enum sonde_read_path sonde_counters_path(const struct sonde_counters *counters)
{
	return self_counters_path(counters->self);
}
