/*
 * The rows of timehist, in perf's columns. There can be millions, so names are rendered once, and
 * the rows on all cores.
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
	/* In the writer's @label_text. */
	size_t offset;
	size_t length;
	size_t columns;
};

/* What a step has to show. The times are only for a switch. */
struct row {
	struct sched_event event;
	uint64_t wait_ns, delay_ns, run_ns;
};

typedef VEC(struct row) row_vec;

struct row_writer {
	const struct timehist *timehist;
	/* One for each task. */
	VEC(struct label) labels;
	struct buffer label_text;
	size_t name_columns;
	/* Only this changes while rows are formatted. */
	_Alignas(CACHE_LINE_BYTES) struct sched_walk walk;
};

static void row_writer_free(struct row_writer *writer)
{
	vec_free(&writer->labels);
	buffer_free(&writer->label_text);
	sched_walk_free(&writer->walk);
}

static struct sonde_error *render_labels(struct row_writer *writer)
{
	const struct sched_history *history = writer->timehist->history;
	CLEANUP(buffer_free) struct buffer name = { 0 };

	for (uint32_t task = 0; task < history->tasks.count; task++) {
		struct label label = { writer->label_text.bytes.count };

		buffer_clear(&name);
		sched_append_task(history, task, &name);
		put_name(&writer->label_text, buffer_string(&name));
		label.length = writer->label_text.bytes.count - label.offset;
		label.columns = text_width(buffer_string(&name));
		writer->name_columns = MAX(writer->name_columns, label.columns);
		TRY(vec_push(&writer->labels, label));
	}
	return buffer_check(&writer->label_text) ?: buffer_check(&name);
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
static size_t put_task(struct buffer *text, const struct row_writer *writer, uint32_t task)
{
	const struct label *label = &writer->labels.items[task];

	put_bytes(text, writer->label_text.bytes.items + label->offset, label->length);
	return writer->name_columns - label->columns;
}

static void put_place(struct buffer *text, const struct row_writer *writer,
		      const struct sched_event *event, char symbol)
{
	put_fixed(text, event->time_ns / NS_PER_US, SECONDS_COLUMNS, 6);
	put_string(text, " [");
	put_decimal(text, event->cpu, CPU_DIGITS, '0');
	put_string(text, "]  ");
	if (!writer->timehist->options.cpu_visual)
		return;
	put_repeated(text, ' ', event->cpu);
	put_repeated(text, symbol, 1);
	put_repeated(text, ' ', writer->timehist->history->cpus.count - event->cpu + 1);
}

static void put_stack(struct buffer *text, const struct row_writer *writer, uint32_t index,
		      size_t spaces)
{
	const struct sched_stack *stack = &writer->timehist->history->stacks.items[index];

	for (size_t i = 0; i < MIN(stack->count, writer->timehist->options.max_stack); i++) {
		put_repeated(text, ' ', TAKE(spaces));
		put_string(text, i ? " <- " : "  ");
		put_name(text, stack->functions[i]);
	}
}

static void put_switch(struct buffer *text, const struct row_writer *writer, const struct row *row)
{
	const struct timehist_options *options = &writer->timehist->options;
	const struct sched_event *event = &row->event;
	bool is_idle = sched_is_idle(writer->timehist->history, event->current);
	size_t spaces = 0;

	put_place(text, writer, event, is_idle ? 'i' : 's');
	put_repeated(text, ' ', put_task(text, writer, event->current));
	put_duration(text, row->wait_ns);
	put_duration(text, row->delay_ns);
	put_duration(text, row->run_ns);
	if (options->state) {
		put_repeated(text, ' ', STATE_COLUMNS - 1);
		put_repeated(text, is_idle ? 'I' : event->state, 1);
	}
	if (options->next) {
		put_string(text, "  next: ");
		spaces = put_task(text, writer, event->subject);
	}
	put_stack(text, writer, event->stack, spaces);
}

static void put_action(struct buffer *text, const struct row_writer *writer,
		       const struct sched_event *event, char symbol, const char *action)
{
	size_t figure_columns =
		3 * DURATION_COLUMNS + (writer->timehist->options.state ? STATE_COLUMNS : 0);

	put_place(text, writer, event, symbol);
	put_repeated(text, ' ', put_task(text, writer, event->current) + figure_columns);
	put_string(text, action);
	put_task(text, writer, event->subject);
}

static void put_row(struct buffer *text, const struct row_writer *writer, const struct row *row)
{
	const struct sched_event *event = &row->event;

	switch (event->kind) {
	case SCHED_SWITCH:
		put_switch(text, writer, row);
		break;
	case SCHED_MIGRATION:
		put_action(text, writer, event, 'm', "  migrated: ");
		buffer_printf(text, " cpu %u => %u", event->from_cpu, event->to_cpu);
		break;
	case SCHED_LOSS:
		put_place(text, writer, event, '!');
		buffer_printf(text, "lost %u events on cpu %u", event->lost_count, event->cpu);
		break;
	default:
		put_action(text, writer, event, ' ', "  awakened: ");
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

static bool shows_other(const struct timehist_options *options, enum sched_kind kind)
{
	return kind == SCHED_LOSS ||
	       (kind == SCHED_MIGRATION ? options->migrations : options->wakeups);
}

static struct sonde_error *take_rows(void *context, void *batch, bool *is_last)
{
	struct row_writer *writer = context;
	row_vec *rows = batch;
	struct sched_step step;

	rows->count = 0;
	TRY(vec_reserve(rows, BATCH_ROWS));
	while (rows->count < BATCH_ROWS && sched_walk_next(&writer->walk, &step)) {
		struct row *row = &rows->items[rows->count];

		row->event = *step.event;
		if (row->event.kind == SCHED_SWITCH) {
			row->event.time_ns = step.time_ns;
			row->wait_ns = step.leaving.wait_ns;
			row->delay_ns = step.leaving.delay_ns;
			row->run_ns = step.run_ns;
		} else if (!shows_other(&writer->timehist->options, row->event.kind)) {
			continue;
		}
		rows->count += step.is_selected;
	}
	*is_last = rows->count < BATCH_ROWS;
	return sched_walk_check(&writer->walk);
}

static void write_dashes(FILE *stream, int count)
{
	while (count--)
		putc('-', stream);
}

static void write_heading(const struct row_writer *writer, FILE *stream)
{
	const struct timehist_options *options = &writer->timehist->options;
	int cpus = options->cpu_visual ? writer->timehist->history->cpus.count : 0;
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
	struct row_writer writer = { timehist, .name_columns = LEAST_NAME_COLUMNS };

	TRY(render_labels(&writer));
	TRY(sched_walk_start(&writer.walk, timehist->history, timehist->filter));
	write_heading(&writer, stream);
	return parallel_text_write(&rows, timehist->jobs, &writer, stream);
}
