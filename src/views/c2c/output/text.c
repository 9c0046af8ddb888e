/* The totals, then a table of lines, then a table for each line. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "format/amount.h"
#include "format/fit.h"
#include "format/text_table.h"
#include "views/c2c/output/writers.h"

enum {
	NAME_COLUMNS = 40,
	LISTED_THREADS = 3,
	MAX_COLUMNS = 32,
};

struct c2c_writer {
	const struct c2c_report *report;
	const struct c2c *c2c;
	FILE *stream;
	/* The table that is being filled. Its first row gives it its columns. */
	struct text_table table;
	struct text_column columns[MAX_COLUMNS];
	bool has_columns;
	struct buffer cell, scratch;
};

static void c2c_writer_free(struct c2c_writer *writer)
{
	text_table_free(&writer->table);
	buffer_free(&writer->cell);
	buffer_free(&writer->scratch);
}

/* Ends the cell that has been built up. */
static void end_cell(struct c2c_writer *writer, struct text_column column)
{
	const char *text = buffer_string(&writer->cell);

	if (!writer->has_columns)
		writer->columns[writer->table.column_count++] = column;
	if (!writer->report->full_names)
		text = fit_name(text, NAME_COLUMNS, &writer->scratch);
	text_table_add(&writer->table, *text ? text : "-");
	buffer_clear(&writer->cell);
}

static void add_number(struct c2c_writer *writer, const char *heading, const char *detail,
		       uint64_t number)
{
	buffer_printf(&writer->cell, "%" PRIu64, number);
	end_cell(writer, (struct text_column){ heading, detail });
}

static void add_name(struct c2c_writer *writer, const char *heading, const char *name)
{
	buffer_append_string(&writer->cell, name);
	end_cell(writer, (struct text_column){ heading, NULL, true });
}

static struct sonde_error *end_table(struct c2c_writer *writer)
{
	TRY(buffer_check(&writer->cell) ?: buffer_check(&writer->scratch));
	writer->table.columns = writer->columns;
	TRY(text_table_write(&writer->table, writer->stream));
	text_table_free(&writer->table);
	writer->table = (struct text_table){ 0 };
	writer->has_columns = false;
	return NULL;
}

static void add_total(struct text_table *table, const char *label, uint64_t count)
{
	text_table_add(table, label);
	text_table_add(table, amount_count(count).text);
}

static struct sonde_error *write_totals(const struct c2c *c2c, FILE *stream)
{
	static const struct text_column columns[] = { { .keeps_left = true, .min_width = 34 },
						      { .min_width = 12 } };
	static const struct {
		enum c2c_count count;
		const char *label;
	} totals[] = {
		{ C2C_LOADS, "Loads" },
		{ C2C_FILL_BUFFER, "  fill buffer hit" },
		{ C2C_L1, "  L1 hit" },
		{ C2C_L2, "  L2 hit" },
		{ C2C_LAST_LEVEL, "  last-level cache hit" },
		{ C2C_LOCAL_HITM, "  local HITM" },
		{ C2C_REMOTE_CACHE, "  remote cache hit" },
		{ C2C_REMOTE_HITM, "  remote HITM" },
		{ C2C_LOCAL_RAM, "  local RAM" },
		{ C2C_REMOTE_RAM, "  remote RAM" },
		{ C2C_OTHER_LOADS, "  elsewhere or unknown" },
		{ C2C_LOCAL_PEER, "Loads from a local peer" },
		{ C2C_REMOTE_PEER, "Loads from a remote peer" },
		{ C2C_STORES, "Stores" },
		{ C2C_STORE_L1_HIT, "  L1 hit" },
		{ C2C_STORE_L1_MISS, "  L1 miss" },
		{ C2C_OTHER_STORES, "  unknown" },
		{ C2C_LOCKED, "Locked loads and stores" },
	};
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		enum c2c_count count = totals[i].count;

		if (c2c->total.of[count] || count == C2C_LOADS || count == C2C_STORES)
			add_total(&table, totals[i].label, c2c->total.of[count]);
	}
	if (c2c->without_address)
		add_total(&table, "Left out: no address", c2c->without_address);
	if (c2c->other_operations)
		add_total(&table, "Left out: no load or store", c2c->other_operations);
	add_total(&table, "Contended cache lines", c2c->lines.count + c2c->omitted_lines);
	return text_table_write(&table, stream);
}

static const struct transfer_column {
	enum c2c_count count;
	const char *heading, *detail, *short_name;
} transfer_columns[TRANSFER_NONE] = {
	[TRANSFER_LOCAL_HITM] = { C2C_LOCAL_HITM, "local", "HITM", "local" },
	[TRANSFER_REMOTE_HITM] = { C2C_REMOTE_HITM, "remote", "HITM", "remote" },
	[TRANSFER_LOCAL_PEER] = { C2C_LOCAL_PEER, "local", "peer", "l. peer" },
	[TRANSFER_REMOTE_PEER] = { C2C_REMOTE_PEER, "remote", "peer", "r. peer" },
};

/* Kinds of transfer that the whole recording lacks get no column. */
static void add_counts(struct c2c_writer *writer, const struct c2c_counts *counts)
{
	for (enum c2c_transfer transfer = 0; transfer < TRANSFER_NONE; transfer++) {
		const struct transfer_column *column = &transfer_columns[transfer];

		if (writer->c2c->total.of[column->count])
			add_number(writer, column->heading, column->detail,
				   counts->of[column->count]);
	}
	add_number(writer, "all", "loads", counts->of[C2C_LOADS]);
	add_number(writer, "all", "stores", counts->of[C2C_STORES]);
	add_number(writer, "", "locked", counts->of[C2C_LOCKED]);
}

static void add_latencies(struct c2c_writer *writer, const struct c2c_counts *counts)
{
	for (enum c2c_transfer transfer = 0; transfer < TRANSFER_KINDS; transfer++) {
		struct c2c_latency latency = counts->latencies[transfer];
		const char *name =
			transfer == TRANSFER_NONE ? "other" : transfer_columns[transfer].short_name;

		if (!writer->c2c->total.latencies[transfer].loads)
			continue;
		if (latency.loads)
			buffer_printf(&writer->cell, "%" PRIu64, c2c_mean_cycles(latency));
		end_cell(writer, (struct text_column){ name, "cycles" });
	}
}

static void add_variables(struct c2c_writer *writer, const struct c2c_line *line)
{
	const char *last = NULL;

	vec_for_each (row, &line->rows) {
		if (!row->variable || row->variable == last)
			continue;
		buffer_printf(&writer->cell, "%s%s", last ? ", " : "", row->variable);
		last = row->variable;
	}
	add_name(writer, "data", last ? "" : line->dso);
}

static struct sonde_error *write_lines(struct c2c_writer *writer)
{
	const struct c2c *c2c = writer->c2c;

	vec_for_each (line, &c2c->lines) {
		const struct line_sharing *sharing = &line->sharing;

		add_number(writer, "line", NULL, line - c2c->lines.items);
		buffer_printf(&writer->cell, "0x%" PRIx64, line->address);
		end_cell(writer, (struct text_column){ "address" });
		buffer_printf(&writer->cell, "%.2f%%", 100.0 * line->contended / c2c->contended);
		end_cell(writer, (struct text_column){ "share" });
		add_counts(writer, &line->counts);
		add_number(writer, "threads", NULL, line->thread_count);
		buffer_append_string(&writer->cell, sharing_name(sharing->kind));
		add_name(writer, "sharing", sharing->is_guess && sharing->kind ? "?" : "");
		add_variables(writer, line);
		writer->has_columns = true;
	}
	return end_table(writer);
}

static void add_threads(struct c2c_writer *writer, const struct c2c_row *row)
{
	const struct c2c_thread *threads = row->threads.items;
	size_t count = row->threads.count;

	if (count == 1)
		buffer_printf(&writer->cell, "%d %s", threads->tid, threads->comm);
	for (size_t i = 0; count > 1 && i < MIN(count, (size_t)LISTED_THREADS); i++)
		buffer_printf(&writer->cell, "%s%d", i ? "," : "", threads[i].tid);
	if (count > LISTED_THREADS)
		buffer_printf(&writer->cell, " and %zu more", count - LISTED_THREADS);
	add_name(writer, "threads", "");
}

static void add_code(struct c2c_writer *writer, const struct c2c_row *row)
{
	if (row->function) {
		buffer_printf(&writer->cell, "0x%" PRIx64, row->ip);
		end_cell(writer, (struct text_column){ "code" });
		add_name(writer, "function", row->function);
	}
	if (row->function && writer->c2c->options->with_source) {
		if (row->file)
			buffer_printf(&writer->cell, "%s:%u", path_last_part(row->file), row->line);
		add_name(writer, "source", "");
	}
	if (row->dso)
		add_name(writer, "library", row->dso);
}

static void add_row(struct c2c_writer *writer, const struct c2c_row *row)
{
	buffer_printf(&writer->cell, "0x%x", row->offset);
	end_cell(writer, (struct text_column){ "offset" });
	if (row->variable)
		buffer_printf(&writer->cell, "%s+0x%" PRIx64, row->variable, row->variable_offset);
	add_name(writer, "data", "");
	add_counts(writer, &row->counts);
	add_latencies(writer, &row->counts);
	add_number(writer, "CPUs", NULL, row->cpus.count);
	vec_for_each (node, &row->nodes)
		buffer_printf(&writer->cell, "%s%u", node == row->nodes.items ? "" : ",", *node);
	add_name(writer, "nodes", "");
	if (writer->c2c->options->fields & C2C_BY_PID) {
		buffer_printf(&writer->cell, "%d", row->threads.items[0].pid);
		end_cell(writer, (struct text_column){ "pid" });
	}
	add_threads(writer, row);
	add_code(writer, row);
	writer->has_columns = true;
}

static struct sonde_error *write_line(struct c2c_writer *writer, const struct c2c_line *line)
{
	static const char *const verdicts[] = {
		[SHARING_UNKNOWN] = "only one thread was seen on it",
		[SHARING_FALSE] = "looks like false sharing: threads contend for different offsets",
		[SHARING_TRUE] = "looks like true sharing: threads contend for the same offsets",
		[SHARING_MIXED] = "looks like both true and false sharing",
	};
	FILE *stream = writer->stream;

	fprintf(stream, "\nLine %td, at 0x%" PRIx64 " in ", line - writer->c2c->lines.items,
		line->address);
	text_write(stream, line->dso);
	fprintf(stream, ", %s%s\n", verdicts[line->sharing.kind],
		line->sharing.is_guess ? " (no write was sampled)" : "");
	vec_for_each (row, &line->rows)
		add_row(writer, row);
	return end_table(writer);
}

struct sonde_error *c2c_write_text(const struct c2c_report *report, FILE *stream)
{
	const struct c2c *c2c = report->c2c;
	CLEANUP(c2c_writer_free) struct c2c_writer writer = { report, c2c, stream };

	TRY(write_totals(c2c, stream));
	if (report->totals_only)
		return NULL;
	if (c2c->lines.count) {
		putc('\n', stream);
		TRY(write_lines(&writer));
	}
	if (c2c->omitted_lines)
		fprintf(stream, "Lines below %g%% are left out (%s); --show-all shows them.\n",
			c2c->options->min_percent, amount_count(c2c->omitted_lines).text);
	vec_for_each (line, &c2c->lines)
		TRY(write_line(&writer, line));
	return NULL;
}
