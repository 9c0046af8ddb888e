#include "views/report/output/waits.h"

#include "views/waits/output/writers.h"

struct sonde_error *report_write_waits_text(FILE *stream, const struct report *report)
{
	CLEANUP(overview_free) struct overview overview = { 0 };
	CLEANUP(wait_table_free) struct wait_table table = { 0 };
	struct wait_text_options options = { report->min_percent, report->columns };

	if (report->waits == WAITS_BY_FUNCTION)
		return overview_build(report->profile, report->has_whole_threads, &overview)
			       ?: overview_write_text(stream, &overview, &options);
	TRY(wait_table_build(report->profile, report->rows.keys.items[0].name, &table));
	return wait_table_write_text(stream, &table, &options);
}

struct sonde_error *report_write_waits_json(struct json *json, const struct report *report)
{
	CLEANUP(wait_table_free) struct wait_table table = { 0 };

	if (report->waits != WAITS_BY_CAUSE)
		return NULL;
	TRY(wait_table_build(report->profile, report->rows.keys.items[0].name, &table));
	wait_table_write_json(json, &table);
	return NULL;
}
