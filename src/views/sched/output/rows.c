/*
 * The rows of timehist, in perf's columns. There can be millions, so names are rendered once, and
 * the rows on all cores while the history is read on. Its first part settles the columns' widths.
 */
#include "format/parallel_text.h"
#include "format/put.h"
#include "views/sched/output/writers.h"

enum {
	SECONDS_COLUMNS = 8,
	CPU_DIGITS = 4,
	LEAST_NAME_COLUMNS = 30,
	MILLISECONDS_COLUMNS = 6,
	DURATION_COLUMNS = 11,
	STATE_COLUMNS = 7,
	BATCH_ROWS = 4096,
};

struct label {
	size_t length;
	size_t columns;
	bool is_idle;
	char text[];
};

/* All that a step has to show, since the history moves on. The second half is for a switch. */
struct row {
	struct sched_event event;
	const struct label *current, *subject;
	uint64_t wait_ns, delay_ns, run_ns;
	struct sched_stack stack;
};

typedef VEC(struct row) row_vec;

struct row_writer {
	struct timehist_options options;
	size_t name_columns, cpu_columns;

	/* Only the thread that takes rows uses the rest. */
	_Alignas(CACHE_LINE_BYTES) const struct timehist *timehist;
	struct sched_walk walk;
	bool needs_next_part;
	/* One for each settled task. */
	VEC(const struct label *) labels;
	struct arena arena;
};

static void row_writer_free(struct row_writer *writer)
{
	vec_free(&writer->labels);
	arena_free(&writer->arena);
	sched_walk_free(&writer->walk);
}

static struct sonde_error *render_labels(struct row_writer *writer)
{
	const struct sched_history *history = writer->timehist->history;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (uint32_t task = writer->labels.count; task < history->settled_tasks; task++) {
		buffer_clear(&name);
		buffer_clear(&text);
		sched_append_task(history, task, &name);
		put_name(&text, buffer_string(&name));

		struct label *label =
			arena_alloc(&writer->arena, sizeof(*label) + text.bytes.count);
		if (!label)
			return error_no_memory();
		*label = (struct label){ text.bytes.count, text_width(buffer_string(&name)),
					 sched_is_idle(history, task) };
		memcpy(label->text, buffer_string(&text), label->length);
		TRY(vec_push(&writer->labels, label));
	}
	return buffer_check(&text) ?: buffer_check(&name);
}

static struct sonde_error *start_part(struct row_writer *writer)
{
	const struct timehist *timehist = writer->timehist;

	TRY(render_labels(writer));
	if (timehist->summary)
		TRY(sched_summary_add(timehist->summary, timehist->history, timehist->filter));
	return sched_walk_start(&writer->walk, timehist->history, timehist->filter);
}

static void put_duration(struct buffer *text, uint64_t duration_ns)
{
	if (duration_ns == SCHED_UNKNOWN) {
		put_string(text, "          -");
		return;
	}
	put_string(text, " ");
	put_fixed(text, duration_ns / NS_PER_US, MILLISECONDS_COLUMNS, 3);
}

/* Returns how many more columns would fill that of the names. */
static size_t put_task(struct buffer *text, const struct row_writer *writer,
		       const struct label *label)
{
	put_bytes(text, label->text, label->length);
	return writer->name_columns - MIN(label->columns, writer->name_columns);
}

static void put_place(struct buffer *text, const struct row_writer *writer,
		      const struct sched_event *event, char symbol)
{
	put_fixed(text, event->time_ns / NS_PER_US, SECONDS_COLUMNS, 6);
	put_string(text, " [");
	put_decimal(text, event->cpu, CPU_DIGITS, '0');
	put_string(text, "]  ");
	if (!writer->options.cpu_visual)
		return;
	put_repeated(text, ' ', event->cpu);
	put_repeated(text, symbol, 1);
	put_repeated(text, ' ', MAX(writer->cpu_columns, event->cpu) - event->cpu + 1);
}

static void put_stack(struct buffer *text, const struct row_writer *writer,
		      const struct sched_stack *stack, size_t spaces)
{
	for (size_t i = 0; i < MIN(stack->count, writer->options.max_stack); i++) {
		put_repeated(text, ' ', TAKE(spaces));
		put_string(text, i ? " <- " : "  ");
		put_name(text, stack->functions[i]);
	}
}

static void put_switch(struct buffer *text, const struct row_writer *writer, const struct row *row)
{
	const struct timehist_options *options = &writer->options;
	const struct sched_event *event = &row->event;
	bool is_idle = row->current->is_idle;
	size_t spaces = 0;

	put_place(text, writer, event, is_idle ? 'i' : 's');
	put_repeated(text, ' ', put_task(text, writer, row->current));
	put_duration(text, row->wait_ns);
	put_duration(text, row->delay_ns);
	put_duration(text, row->run_ns);
	if (options->state) {
		put_repeated(text, ' ', STATE_COLUMNS - 1);
		put_repeated(text, is_idle ? 'I' : event->state, 1);
	}
	if (options->next) {
		put_string(text, "  next: ");
		spaces = put_task(text, writer, row->subject);
	}
	put_stack(text, writer, &row->stack, spaces);
}

static void put_action(struct buffer *text, const struct row_writer *writer, const struct row *row,
		       char symbol, const char *action)
{
	size_t figure_columns = 3 * DURATION_COLUMNS + (writer->options.state ? STATE_COLUMNS : 0);

	put_place(text, writer, &row->event, symbol);
	put_repeated(text, ' ', put_task(text, writer, row->current) + figure_columns);
	put_string(text, action);
	put_task(text, writer, row->subject);
}

static void put_row(struct buffer *text, const struct row_writer *writer, const struct row *row)
{
	const struct sched_event *event = &row->event;

	switch (event->kind) {
	case SCHED_SWITCH:
		put_switch(text, writer, row);
		break;
	case SCHED_MIGRATION:
		put_action(text, writer, row, 'm', "  migrated: ");
		buffer_printf(text, " cpu %u => %u", event->from_cpu, event->to_cpu);
		break;
	case SCHED_LOSS:
		put_place(text, writer, event, '!');
		buffer_printf(text, "lost %u events on cpu %u", event->lost_count, event->cpu);
		break;
	default:
		put_action(text, writer, row, ' ', "  awakened: ");
		if (event->in_interrupt)
			put_string(text, " by an interrupt");
	}
	put_string(text, "\n");
}

FLATTEN static struct sonde_error *put_rows(void *context, const void *batch,
					    unsigned int worker UNUSED, struct buffer *text)
{
	vec_for_each (row, (const row_vec *)batch)
		put_row(text, context, row);
	return NULL;
}

static bool is_shown(const struct timehist_options *options, enum sched_kind kind)
{
	return kind == SCHED_SWITCH || kind == SCHED_LOSS ||
	       (kind == SCHED_MIGRATION ? options->migrations : options->wakeups);
}

static void fill_row(const struct row_writer *writer, const struct sched_step *step,
		     struct row *row)
{
	const struct sched_event *event = step->event;

	row->event = *event;
	if (event->kind == SCHED_LOSS)
		return;
	row->current = writer->labels.items[event->current];
	row->subject = writer->labels.items[event->subject];
	if (event->kind != SCHED_SWITCH)
		return;
	row->event.time_ns = step->time_ns;
	row->wait_ns = step->leaving.wait_ns;
	row->delay_ns = step->leaving.delay_ns;
	row->run_ns = step->run_ns;
	row->stack = writer->walk.history->stacks.items[event->stack];
}

static struct sonde_error *take_rows(void *context, void *batch, bool *is_last)
{
	struct row_writer *writer = context;
	struct sched_history *history = writer->timehist->history;
	row_vec *rows = batch;
	const struct sched_step *step;

	rows->count = 0;
	TRY(vec_reserve(rows, BATCH_ROWS));
	if (writer->needs_next_part) {
		TRY(sched_history_read_on(history));
		TRY(start_part(writer));
	}
	while (rows->count < BATCH_ROWS && (step = sched_walk_next(&writer->walk)))
		if (step->is_selected && is_shown(&writer->options, step->event->kind))
			fill_row(writer, step, &rows->items[rows->count++]);
	writer->needs_next_part = rows->count < BATCH_ROWS;
	*is_last = writer->needs_next_part && sched_history_has_ended(history);
	return sched_walk_check(&writer->walk);
}

static void write_dashes(FILE *stream, int count)
{
	while (count--)
		putc('-', stream);
}

static void write_heading(const struct row_writer *writer, FILE *stream)
{
	const struct timehist_options *options = &writer->options;
	int cpus = options->cpu_visual ? writer->cpu_columns : 0;
	int gap = cpus ? 2 : 0, names = writer->name_columns;

	fputs("           time    cpu  ", stream);
	for (int cpu = 0; cpu < cpus; cpu++)
		fprintf(stream, "%x", cpu % 16);
	fprintf(stream, "%*s%-*s  wait time  sch delay   run time%s\n", gap, "", names, "task name",
		options->state ? "  state" : "");
	fprintf(stream, "%24s%*s%-*s     (msec)     (msec)     (msec)\n", "", cpus + gap, "", names,
		"[tid/pid]");
	fputs("--------------- ------  ", stream);
	write_dashes(stream, cpus);
	fprintf(stream, "%*s", gap, "");
	write_dashes(stream, names);
	fputs("  ---------  ---------  ---------", stream);
	fputs(options->state ? "  -----\n" : "\n", stream);
}

struct sonde_error *timehist_write_rows(const struct timehist *timehist, FILE *stream)
{
	static const struct parallel_text rows = { sizeof(row_vec), vec_free, take_rows, put_rows };
	CLEANUP(row_writer_free)
	struct row_writer writer = { timehist->options, LEAST_NAME_COLUMNS,
				     timehist->history->cpus.count, timehist };

	TRY(start_part(&writer));
	vec_for_each (label, &writer.labels)
		writer.name_columns = MAX(writer.name_columns, (*label)->columns);
	write_heading(&writer, stream);
	return parallel_text_write(&rows, timehist->jobs, &writer, stream);
}
