/* The map of CPUs, in perf's columns and for programs. */
#include "views/sched/map.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/quality_json.h"
#include "views/sched/output/writers.h"

static bool is_shown(const struct map_report *report, uint32_t cpu)
{
	const int_vec *wanted = &report->filter->cpus;
	bool is_wanted = !wanted->count;

	vec_for_each (other, wanted)
		is_wanted |= *other == (int)cpu;
	return is_wanted && (!report->is_compact || report->history->cpus.items[cpu].switches);
}

static void write_row(const struct map_report *report, const struct sched_map *map,
		      const struct map_row *row, int name_columns, FILE *stream)
{
	const struct sched_history *history = report->history;
	const struct sched_event *event = row->event;
	uint64_t time_us = event->time_ns / NS_PER_US;

	fputs("  ", stream);
	for (uint32_t cpu = 0; cpu < history->cpus.count; cpu++)
		if (is_shown(report, cpu))
			fprintf(stream, "%c%-*s ",
				cpu != event->cpu           ? ' '
				: event->kind == SCHED_LOSS ? '!'
							    : '*',
				name_columns, sched_map_name(map, cpu).text);
	fprintf(stream, "  %5" PRIu64 ".%06" PRIu64 " secs", time_us / 1000000, time_us % 1000000);
	if (event->kind == SCHED_LOSS) {
		fprintf(stream, " lost %u events", event->lost_count);
	} else if (row->is_new) {
		fprintf(stream, " %s => ", sched_map_name(map, event->cpu).text);
		text_write(stream, history->tasks.items[event->subject].comm);
		fprintf(stream, ":%d", sched_thread_of(history, event->subject)->tid);
	}
	putc('\n', stream);
}

struct sonde_error *map_write_text(const struct map_report *report, FILE *stream)
{
	CLEANUP(sched_map_free) struct sched_map map = { 0 };
	int name_columns =
		snprintf(NULL, 0, "A%zu", report->history->threads.count / ('Z' - 'A' + 1));

	TRY(sched_map_start(&map, report->history, report->filter));
	for (struct map_row row; !ferror_unlocked(stream) && sched_map_next(&map, &row);)
		write_row(report, &map, &row, name_columns, stream);
	return sched_walk_check(&map.walk);
}

static void write_running(struct json *json, const struct sched_map *map)
{
	json_begin_array(json, "running");
	vec_for_each (task, &map->running) {
		if (*task == MAP_NO_TASK)
			json_null(json, NULL);
		else
			json_i64(json, NULL, sched_thread_of(map->walk.history, *task)->tid);
	}
	json_end_array(json);
}

struct sonde_error *map_write_json(const struct map_report *report, FILE *stream)
{
	const struct sched_history *history = report->history;
	CLEANUP(sched_map_free) struct sched_map map = { 0 };

	TRY(sched_map_start(&map, history, report->filter));

	struct json json = json_begin_document(stream);

	json_begin_array(&json, "switches");
	for (struct map_row row; !ferror_unlocked(stream) && sched_map_next(&map, &row);) {
		if (row.event->kind != SCHED_SWITCH)
			continue;
		json_begin_object(&json, NULL);
		json_u64(&json, "time_ns", row.event->time_ns);
		json_u64(&json, "cpu", row.event->cpu);
		json_i64(&json, "tid", sched_thread_of(history, row.event->subject)->tid);
		json_string(&json, "comm", history->tasks.items[row.event->subject].comm);
		write_running(&json, &map);
		json_end_object(&json);
	}
	TRY(sched_walk_check(&map.walk));
	json_end_array(&json);
	quality_write_json(&json, &history->quality);
	json_end_object(&json);
	return NULL;
}
