/* The tables of sonde sched. */
#include <inttypes.h>

#include "format/amount.h"
#include "format/text_table.h"
#include "views/sched/output/writers.h"

#define MSEC "(msec)"
#define THREAD_COLUMNS                                                               \
	{ "task name", "[tid/pid]", true }, { "parent" }, { "sched-in", "(count)" }, \
	{                                                                            \
		"run-time", MSEC                                                     \
	}

/* Cut off and not rounded, as in the rows and in perf. */
static struct amount milliseconds(uint64_t duration_ns)
{
	struct amount amount;

	snprintf(amount.text, sizeof(amount.text), "%" PRIu64 ".%03" PRIu64,
		 duration_ns / NS_PER_MS, duration_ns % NS_PER_MS / NS_PER_US);
	return amount;
}

static void add_duration(struct text_table *table, uint64_t duration_ns, bool is_known)
{
	text_table_add(table, is_known ? milliseconds(duration_ns).text : "-");
}

static void add_moment(struct text_table *table, uint64_t time_ns)
{
	text_table_printf(table, "%" PRIu64 ".%06" PRIu64, time_ns / NS_PER_SECOND,
			  time_ns % NS_PER_SECOND / NS_PER_US);
}

static void add_task(struct text_table *table, const struct sched_history *history, uint32_t task)
{
	/* The name is the start of the cell that the next call ends. */
	sched_append_task(history, task, &table->cells);
	text_table_add(table, "");
}

static void add_thread(struct text_table *table, const struct timehist *timehist,
		       const struct sched_thread_total *total)
{
	int32_t parent_pid = sched_thread_of(timehist->history, total->task)->parent_pid;

	add_task(table, timehist->history, total->task);
	if (parent_pid == NO_PID)
		text_table_add(table, "-");
	else
		text_table_printf(table, "%d", parent_pid);
	text_table_printf(table, "%" PRIu64, total->switches);
	add_duration(table, total->run_ns, total->runs);
	if (timehist->options.state) {
		add_duration(table, total->sleep_ns, total->runs);
		add_duration(table, total->uninterruptible_ns, total->runs);
		add_duration(table, total->preempted_ns, total->runs);
		add_duration(table, total->delay_ns, total->runs);
		return;
	}
	add_duration(table, total->min_run_ns, total->runs);
	add_duration(table, sched_mean_run_ns(total), total->runs);
	add_duration(table, total->max_run_ns, total->runs);
	text_table_printf(table, "%.2f", sched_run_spread(total));
	text_table_printf(table, "%" PRIu64, total->migrations);
}

static struct sonde_error *write_threads(const struct timehist *timehist, FILE *stream)
{
	static const struct text_column runs[] = {
		THREAD_COLUMNS,      { "min-run", MSEC }, { "avg-run", MSEC },
		{ "max-run", MSEC }, { "stddev", "(%)" }, { "migrations" },
	};
	static const struct text_column waits[] = {
		THREAD_COLUMNS,      { "sleep", MSEC }, { "iowait", MSEC },
		{ "preempt", MSEC }, { "delay", MSEC },
	};
	bool by_state = timehist->options.state;
	CLEANUP(text_table_free)
	struct text_table table = { by_state ? waits : runs,
				    by_state ? ARRAY_SIZE(waits) : ARRAY_SIZE(runs) };

	fputs(by_state ? "Wait-time summary\n" : "Runtime summary\n", stream);
	vec_for_each (total, &timehist->summary->threads)
		add_thread(&table, timehist, total);
	return text_table_write(&table, stream);
}

static struct sonde_error *write_cpus(const struct sched_summary *summary, FILE *stream)
{
	static const struct text_column columns[] = {
		{ "cpu" },         { "between switches", MSEC }, { "at the ends", MSEC },
		{ "idle", "(%)" }, { "events missing", MSEC },
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };

	fputs("\nIdle time\n", stream);
	vec_for_each (cpu, &summary->cpus) {
		uint64_t seen_ns = summary->elapsed_ns - cpu->missing_ns;

		text_table_printf(&table, "%u", cpu->cpu);
		add_duration(&table, cpu->idle_ns, true);
		add_duration(&table, cpu->idle_at_ends_ns, true);
		if (seen_ns)
			text_table_printf(&table, "%.2f",
					  100.0 * (cpu->idle_ns + cpu->idle_at_ends_ns) / seen_ns);
		else
			text_table_add(&table, "-");
		add_duration(&table, cpu->missing_ns, true);
	}
	return text_table_write(&table, stream);
}

struct sonde_error *timehist_write_text(const struct timehist *timehist, FILE *stream)
{
	const struct sched_summary *summary = timehist->summary;

	if (timehist->has_rows)
		TRY(timehist_write_rows(timehist, stream));
	else
		TRY(sched_summarise(timehist->history, timehist->filter, timehist->summary));
	/* A write error ends the rows early, and the summary is then incomplete. */
	if (!summary || ferror(stream))
		return NULL;
	if (timehist->has_rows)
		putc('\n', stream);
	TRY(write_threads(timehist, stream));
	if (summary->cpus.count)
		TRY(write_cpus(summary, stream));
	fprintf(stream,
		"\n"
		"    Total number of unique tasks: %zu\n"
		"Total number of context switches: %" PRIu64 "\n"
		"           Total run time (msec): %s\n"
		"             Elapsed time (msec): %s\n",
		summary->threads.count, summary->switches, milliseconds(summary->run_ns).text,
		milliseconds(summary->elapsed_ns).text);
	return NULL;
}

static void add_latency(struct text_table *table, const struct sched_history *history,
			const struct latency_row *row)
{
	if (row->thread_count == 1)
		add_task(table, history, row->task);
	else
		text_table_printf(table, "%s (%u threads)", history->tasks.items[row->task].comm,
				  row->thread_count);
	for (enum latency_figure figure = 0; figure < LATENCY_FIGURES; figure++) {
		if (figure == LATENCY_COUNT)
			text_table_printf(table, "%" PRIu64, row->figures[figure]);
		else
			add_duration(table, row->figures[figure], true);
	}
	add_moment(table, row->worst_end_ns - row->figures[LATENCY_MAX]);
	add_moment(table, row->worst_end_ns);
	text_table_printf(table, "%u", row->worst_cpu);
	text_table_printf(table, "%d", sched_thread_of(history, row->task)->tid);
}

struct sonde_error *latency_write_text(const struct latency_report *report, FILE *stream)
{
	static const struct text_column columns[] = {
		{ "task name", "[tid/pid]", true },
		{ "run time", MSEC },
		{ "delays", "(count)" },
		{ "total", MSEC },
		{ "avg", MSEC },
		{ "p50", MSEC },
		{ "p95", MSEC },
		{ "p99", MSEC },
		{ "max", MSEC },
		{ "max from", "(sec)" },
		{ "to", "(sec)" },
		{ "cpu" },
		{ "tid" },
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };
	uint64_t count = 0, delay_ns = 0;

	vec_for_each (row, &report->rows) {
		add_latency(&table, report->history, row);
		count += row->figures[LATENCY_COUNT];
		delay_ns += row->figures[LATENCY_TOTAL];
	}
	TRY(text_table_write(&table, stream));
	fprintf(stream, "\nIn all, tasks waited for a CPU %s times and for %s msec.\n",
		amount_count(count).text, milliseconds(delay_ns).text);
	return NULL;
}
