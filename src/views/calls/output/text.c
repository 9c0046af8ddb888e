/* Calls for people: their figures, what made the slow ones slow, and the slowest of those. */
#include <inttypes.h>

#include "base/text.h"
#include "format/amount.h"
#include "format/text_table.h"
#include "views/calls/causes.h"
#include "views/calls/output/writers.h"

enum {
	BAR_COLUMNS = 40,
	/* More arguments than this are as likely to be left-overs. */
	SHOWN_ARGUMENTS = 2,
	/* Anything larger is taken for an address. */
	LARGEST_DECIMAL = 1 << 24,
};

#define TABLE(name, ...)                                                    \
	static const struct text_column name##_columns[] = { __VA_ARGS__ }; \
	CLEANUP(text_table_free)                                            \
	struct text_table name = { name##_columns, ARRAY_SIZE(name##_columns), 2, true }

static void add_duration(struct text_table *table, uint64_t duration_ns)
{
	text_table_add(table, duration_ns ? amount_duration(duration_ns).text : "-");
}

static void write_figures(const struct timed_function *function, FILE *stream)
{
	const struct latencies *latencies = &function->latencies;
	uint64_t count = latencies->count + function->unfinished;

	text_write(stream, function->name);
	fprintf(stream, ": %s call%s", amount_count(count).text, count == 1 ? "" : "s");
	if (function->unfinished)
		fprintf(stream, ", of which %s had no end that was seen",
			amount_count(function->unfinished).text);
	if (latencies->count)
		fprintf(stream, "\ntotal %s, p50 %s, p99 %s, max %s",
			amount_duration(latencies->total_ns).text,
			amount_duration(latencies_percentile(latencies, 50)).text,
			amount_duration(latencies_percentile(latencies, 99)).text,
			amount_duration(latencies->max_ns).text);
	fputs("\n\n", stream);
}

/* Below the probes' own jitter, rows say nothing. */
static bool joins_next_row(unsigned int power, unsigned int last)
{
	return UINT64_C(2) << power < NS_PER_US && power < last;
}

static struct sonde_error *write_histogram(const struct latencies *latencies, FILE *stream)
{
	static const char bar[BAR_COLUMNS + 1] = "########################################";
	unsigned int first = latency_power(latencies->min_ns),
		     last = latency_power(latencies->max_ns);
	TABLE(table, { "From" }, { "Calls" }, { "", .keeps_left = true });
	uint64_t most = 1, count = 0;

	for (unsigned int power = first; power <= last; power++) {
		count += latencies_count_doubling(latencies, power);
		most = MAX(most, count);
		count = joins_next_row(power, last) ? count : 0;
	}
	for (unsigned int power = first, from = first; power <= last; power++) {
		count += latencies_count_doubling(latencies, power);
		if (joins_next_row(power, last))
			continue;
		text_table_add(&table, from < power || !power
					       ? "0"
					       : amount_duration(UINT64_C(1) << power).text);
		text_table_add(&table, count ? amount_count(count).text : "");
		text_table_printf(&table, "%.*s", (int)((count * BAR_COLUMNS + most - 1) / most),
				  bar);
		count = 0;
		from = power + 1;
	}
	return text_table_write(&table, stream);
}

static struct sonde_error *write_causes(const struct call_report *report,
					const struct timed_function *function,
					struct cause_finder *finder, FILE *stream)
{
	TABLE(table, { "Extra" }, { "Share" }, { "Calls" }, { "In each" }, { "Typical" },
	      { "State", .keeps_left = true }, { "Where", .keeps_left = true });
	size_t count = causes_count_slow(report, function);
	CLEANUP(causes_free) struct causes causes = { 0 };
	CLEANUP(buffer_free) struct buffer where = { 0 };

	TRY(causes_find(finder, function->slowest.items, count, &causes));
	if (!causes.list.count) {
		fputs(report->options.slower_than_ns
			      ? "\nNo call was that slow.\n"
			      : "\nNo call stands out from the typical ones.\n",
		      stream);
		return NULL;
	}
	fprintf(stream, "\nWhat the %s slow call%s, from %s up, did that typical ones did not:\n\n",
		amount_count(count).text, count == 1 ? "" : "s",
		amount_duration(
			report->kept.items[function->slowest.items[count - 1]].call.duration_ns)
			.text);
	vec_for_each (cause, &causes.list) {
		add_duration(&table, cause->extra_ns);
		text_table_printf(&table, "%.0f%%",
				  100.0 * (double)cause->extra_ns / (double)causes.extra_ns);
		text_table_add(&table, amount_count(cause->calls).text);
		add_duration(&table, cause->slow_ns);
		add_duration(&table, cause->typical_ns);
		text_table_add(&table, cause->state);
		buffer_clear(&where);
		cause_describe(cause, function->name, &where);
		text_table_add(&table, buffer_string(&where));
	}
	TRY(buffer_check(&where));
	return text_table_write(&table, stream);
}

static void append_arguments(const struct timed_call *call, struct buffer *text)
{
	for (size_t i = 0; i < SHOWN_ARGUMENTS; i++)
		buffer_printf(text,
			      call->arguments[i] < LARGEST_DECIMAL ? "%s%" PRIu64 : "%s%#" PRIx64,
			      i ? ", " : "", call->arguments[i]);
}

static struct sonde_error *write_slowest(const struct call_report *report,
					 const struct timed_function *function,
					 struct cause_finder *finder, FILE *stream)
{
	TABLE(table, { "Duration" }, { "Ran" }, { "Blocked" }, { "Preempted" }, { "Start" },
	      { "Thread", .keeps_left = true }, { "Arguments", .keeps_left = true },
	      { "Mostly in", .keeps_left = true });
	size_t count = calls_listed_count(report, function);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct kept_call *kept = &report->kept.items[function->slowest.items[i]];
		CLEANUP(causes_free) struct causes causes = { 0 };

		add_duration(&table, kept->call.duration_ns);
		add_duration(&table, kept_call_running_ns(kept));
		add_duration(&table, kept->blocked_ns);
		add_duration(&table, kept->preempted_ns);
		text_table_printf(&table, "%.6f", (double)kept->call.start_ns / NS_PER_SECOND);
		text_table_printf(&table, "%" PRId32 " %s", kept->call.tid, kept->comm);
		buffer_clear(&text);
		append_arguments(&kept->call, &text);
		text_table_add(&table, buffer_string(&text));
		TRY(causes_find(finder, &function->slowest.items[i], 1, &causes));
		buffer_clear(&text);
		if (causes.list.count)
			cause_describe(causes.list.items, function->name, &text);
		text_table_add(&table, buffer_string(&text));
	}
	if (count)
		fputs("\nThe slowest:\n\n", stream);
	TRY(buffer_check(&text));
	return count ? text_table_write(&table, stream) : NULL;
}

static struct sonde_error *write_function(const struct call_report *report,
					  const struct timed_function *function, FILE *stream)
{
	CLEANUP(cause_finder_freep) struct cause_finder *finder = NULL;

	write_figures(function, stream);
	if (!function->latencies.count)
		return NULL;
	TRY(write_histogram(&function->latencies, stream));
	TRY(cause_finder_new(report, function, &finder));
	TRY(write_causes(report, function, finder, stream));
	TRY(write_slowest(report, function, finder, stream));
	putc('\n', stream);
	return NULL;
}

struct sonde_error *calls_write_text(const struct call_report *report, FILE *stream)
{
	uint64_t cost_ns = calls_probe_cost_ns(report);

	vec_for_each (function, &report->functions)
		TRY(write_function(report, function, stream));
	if (!calls_are_all_in_kernel(report))
		fprintf(stream,
			"Timed by %ss, which add %s to a call. The %s of that inside it are taken off.\n",
			calls_method_name(report), amount_duration(2 * cost_ns).text,
			amount_duration(cost_ns).text);
	if (report->has_kernel_calls)
		fputs("The kernel's functions are timed by kprobes, and a part of their cost is in the times.\n",
		      stream);
	if (calls_watched_share(report) < 1)
		fprintf(stream,
			"The calls were timed in bursts, for %.1f%% of the time, and only those are counted.\n",
			100 * calls_watched_share(report));
	return NULL;
}
