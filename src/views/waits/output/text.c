/* Waits for people. */
#include "base/text.h"
#include "format/amount.h"
#include "format/fit.h"
#include "format/text_table.h"
#include "replay/wait_labels.h"
#include "views/waits/output/writers.h"

enum {
	SHOWN_STACKS = 3,
	SHOWN_FRAMES = 5,
	ROWS_WITH_STACKS = 10,
	SHOWN_IDLE_GROUPS = 4,
	/* Of a terminal, no one name gets more than a part. */
	NAMES_PER_LINE = 3,
	NARROWEST_NAME = 16,
};

static const char *fit(const char *name, unsigned int columns, struct buffer *scratch)
{
	return columns ? fit_name(name, MAX(columns / NAMES_PER_LINE, NARROWEST_NAME), scratch)
		       : name;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* What calls main() is the same everywhere. */
static void append_frames(struct buffer *line, const struct weighed_stack *stack,
			  unsigned int columns, struct buffer *scratch)
{
	size_t count = stack->function_count - (stack->function_count > 1);

	for (size_t i = 0; i < MIN(count, (size_t)SHOWN_FRAMES); i++) {
		buffer_printf(line, "%s%s", i ? " <- " : "",
			      fit(stack->functions[i], columns, scratch));
		if (equal_string(stack->functions[i], "main"))
			break;
	}
	if (count < stack->function_count)
		buffer_printf(line, " (%s)", stack->functions[count]);
}

struct sonde_error *weighed_stacks_write_text(FILE *stream, const struct weighed_stacks *stacks,
					      const char *verb, unsigned int columns)
{
	static const struct text_column headings[] = { { .min_width = 9 },
						       { 0 },
						       { .keeps_left = true } };
	CLEANUP(text_table_free) struct text_table table = { headings, ARRAY_SIZE(headings), 2 };
	CLEANUP(buffer_free) struct buffer line = { 0 }, scratch = { 0 };
	size_t shown = MIN(stacks->list.count, (size_t)SHOWN_STACKS);

	for (const struct weighed_stack *stack = stacks->list.items; shown--; stack++) {
		text_table_printf(&table, "%s%s", stack->is_estimate ? "~" : "",
				  amount_count(stack->count).text);
		text_table_printf(&table, "%*s", stack->total_ns ? 9 : 0,
				  stack->total_ns ? amount_duration(stack->total_ns).text : "");
		buffer_clear(&line);
		buffer_append_string(&line, verb);
		append_frames(&line, stack, columns, &scratch);
		text_table_add(&table, buffer_string(&line));
	}
	if (stacks->list.count > SHOWN_STACKS) {
		text_table_add(&table, "");
		text_table_add(&table, "");
		text_table_printf(&table, "and %zu more", stacks->list.count - SHOWN_STACKS);
	}
	TRY(buffer_check(&line) ?: buffer_check(&scratch));
	return text_table_write(&table, stream);
}

static void add_totals(struct text_table *table, const struct wait_totals *totals,
		       uint64_t whole_ns, bool is_estimate)
{
	text_table_printf(table, "%.2f%%", percent_of(totals->total_ns, whole_ns));
	text_table_add(table, amount_duration(totals->total_ns).text);
	text_table_printf(table, "%s%s", is_estimate ? "~" : "",
			  totals->waits ? amount_count(totals->waits).text : "");
	text_table_add(table, totals->waits ? amount_duration(totals->max_ns).text : "");
}

static void write_omissions(FILE *stream, size_t count, uint64_t omitted_ns, uint64_t whole_ns,
			    const struct wait_text_options *options)
{
	if (count)
		fprintf(stream, "Below --percent-limit %g: %s row%s, %.2f%% in all\n",
			options->min_percent, amount_count(count).text, plural(count),
			percent_of(omitted_ns, whole_ns));
}

static void write_idle_threads(FILE *stream, const struct overview *overview)
{
	if (!overview->idle_threads)
		return;
	fprintf(stream, "Left out: %s thread%s that only idled, for %s in all (",
		amount_count(overview->idle_threads).text, plural(overview->idle_threads),
		amount_duration(overview->idle_ns).text);
	for (size_t i = 0; i < MIN(overview->idle.count, (size_t)SHOWN_IDLE_GROUPS); i++) {
		fprintf(stream, "%s%s ", i ? ", " : "",
			amount_count(overview->idle.items[i].threads).text);
		text_write(stream, overview->idle.items[i].comm);
	}
	fprintf(stream, "%s); --children shows all\n",
		overview->idle.count > SHOWN_IDLE_GROUPS ? ", ..." : "");
}

struct sonde_error *overview_write_text(FILE *stream, const struct overview *overview,
					const struct wait_text_options *options)
{
	static const struct text_column headings[] = {
		{ "Share" },
		{ "Time" },
		{ "Waits" },
		{ "Longest" },
		{ "Command", .keeps_left = true },
		{ "State", .keeps_left = true },
		{ "Function", .keeps_left = true },
		{ "Waiting for", .keeps_left = true },
	};
	CLEANUP(text_table_free)
	struct text_table table = { headings, ARRAY_SIZE(headings), .has_no_rule = true };
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	uint64_t omitted_ns = 0;
	size_t omitted = 0;

	vec_for_each (row, &overview->rows) {
		const struct overview_key *key = &row->key;

		if (!row->totals.total_ns)
			continue;
		if (percent_of(row->totals.total_ns, overview->total_ns) < options->min_percent) {
			omitted++;
			omitted_ns += row->totals.total_ns;
			continue;
		}
		add_totals(&table, &row->totals, overview->total_ns, row->is_estimate);
		text_table_add(&table, key->comm);
		text_table_add(&table, key->state);
		text_table_add(&table, fit(key->function, options->columns, &scratch));
		text_table_printf(&table, "%s%s%s", key->syscall ?: "",
				  key->syscall && key->subject ? " " : "",
				  fit(key->subject ?: "", options->columns, &scratch));
	}
	fprintf(stream,
		"wall-clock: %s of threads' time, by the innermost function of their own\n\n",
		amount_duration(overview->total_ns).text);
	TRY(buffer_check(&scratch));
	TRY(text_table_write(&table, stream));
	write_omissions(stream, omitted, omitted_ns, overview->total_ns, options);
	write_idle_threads(stream, overview);
	return NULL;
}

static struct sonde_error *write_places(FILE *stream, const struct wait_row *row,
					unsigned int columns)
{
	putc('\n', stream);
	text_write(stream, row->name);
	putc('\n', stream);
	TRY(weighed_stacks_write_text(stream, &row->sites, "waited in ", columns));
	return weighed_stacks_write_text(stream, &row->releasers, "released by ", columns);
}

static const char *subject_heading(const char *label)
{
	if (equal_string(label, LABEL_LOCK))
		return "Lock";
	return equal_string(label, LABEL_FILE) ? "File or socket" : "System call";
}

struct sonde_error *wait_table_write_text(FILE *stream, const struct wait_table *waits,
					  const struct wait_text_options *options)
{
	const struct text_column headings[] = { { "Share" },
						{ "Time" },
						{ "Waits" },
						{ "Longest" },
						{ subject_heading(waits->label),
						  .keeps_left = true } };
	CLEANUP(text_table_free)
	struct text_table table = { headings, ARRAY_SIZE(headings), .has_no_rule = true };
	uint64_t whole_ns = waits->all.total_ns, shown_ns = 0, borrowed = 0;
	size_t shown = 0;

	vec_for_each (row, &waits->rows) {
		if (percent_of(row->totals.total_ns, whole_ns) < options->min_percent)
			break;
		add_totals(&table, &row->totals, whole_ns, row->borrowed_waits);
		text_table_add(&table, row->name);
		shown++;
		shown_ns += row->totals.total_ns;
		borrowed += row->borrowed_waits;
	}
	fprintf(stream, "%s wait%s by %s, %s in all\n", amount_count(waits->all.waits).text,
		plural(waits->all.waits), waits->label, amount_duration(whole_ns).text);
	if (shown) {
		putc('\n', stream);
		TRY(text_table_write(&table, stream));
	}
	write_omissions(stream, waits->rows.count - shown, whole_ns - shown_ns, whole_ns, options);
	if (borrowed)
		fprintf(stream,
			"~ marks estimates: %s short wait%s put with similar ones that were seen\n",
			amount_count(borrowed).text, borrowed == 1 ? " was" : "s were");
	if (waits->unknown.waits)
		fprintf(stream, "Left out: %s wait%s, %s in all, whose cause was not seen\n",
			amount_count(waits->unknown.waits).text, plural(waits->unknown.waits),
			amount_duration(waits->unknown.total_ns).text);
	for (size_t i = 0; i < MIN(shown, (size_t)ROWS_WITH_STACKS); i++)
		TRY(write_places(stream, &waits->rows.items[i], options->columns));
	return NULL;
}
