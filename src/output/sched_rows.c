/*
 * The rows of timehist, in perf's columns. There can be millions, so names are rendered once, and
 * numbers without printf().
 */
#include "base/text.h"
#include "output/sched.h"

enum {
	TIME_COLUMNS = 15,
	CPU_DIGITS = 4,
	LEAST_NAME_COLUMNS = 30,
	DURATION_COLUMNS = 11,
	STATE_COLUMNS = 7,
	NUMBER_BYTES = 32,
};

struct label {
	/* In the writer's @label_text. */
	size_t offset;
	size_t length;
	size_t columns;
};

struct row_writer {
	const struct timehist *timehist;
	FILE *stream;
	/* One for each task. */
	VEC(struct label) labels;
	char *label_text;
	size_t name_columns;
};

static void row_writer_free(struct row_writer *writer)
{
	vec_free(&writer->labels);
	free(writer->label_text);
}

static struct sonde_error *render_labels(struct row_writer *writer)
{
	const struct sched_history *history = writer->timehist->history;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	size_t size_bytes;
	CLEANUP(fclosep) FILE *stream = open_memstream(&writer->label_text, &size_bytes);

	if (!stream)
		return error_no_memory();
	for (uint32_t task = 0; task < history->tasks.count; task++) {
		struct label label = { ftell(stream) };

		buffer_clear(&name);
		sched_append_task(history, task, &name);
		text_write(stream, buffer_string(&name));
		label.length = ftell(stream) - label.offset;
		label.columns = text_width(buffer_string(&name));
		writer->name_columns = MAX(writer->name_columns, label.columns);
		TRY(vec_push(&writer->labels, label));
	}
	return ferror(stream) || fclose(TAKE(stream)) ? error_no_memory() : buffer_check(&name);
}

static void write_repeated(FILE *stream, char character, size_t count)
{
	while (count--)
		putc_unlocked(character, stream);
}

/* Writes @value / 10^@decimals at the right of @columns, which start with @padding. */
static inline void write_number(FILE *stream, uint64_t value, int decimals, int columns,
				char padding)
{
	char text[NUMBER_BYTES], *end = text + sizeof(text), *next = end;

	memset(text, padding, sizeof(text));
	for (int digit = 0; value || digit <= decimals; digit++, value /= 10) {
		if (digit && digit == decimals)
			*--next = '.';
		*--next = '0' + value % 10;
	}
	next = MIN(next, end - columns);
	fwrite_unlocked(next, 1, end - next, stream);
}

static void write_duration(FILE *stream, uint64_t duration_ns)
{
	putc_unlocked(' ', stream);
	if (duration_ns == SCHED_UNKNOWN)
		fputs_unlocked("         -", stream);
	else
		write_number(stream, duration_ns / NS_PER_US, 3, DURATION_COLUMNS - 1, ' ');
}

/* Returns how many more columns would fill that of the names. */
static size_t write_task(const struct row_writer *writer, uint32_t task)
{
	const struct label *label = &writer->labels.items[task];

	fwrite_unlocked(writer->label_text + label->offset, 1, label->length, writer->stream);
	return writer->name_columns - label->columns;
}

static void write_place(const struct row_writer *writer, uint64_t time_ns, uint32_t cpu,
			char symbol)
{
	FILE *stream = writer->stream;

	write_number(stream, time_ns / NS_PER_US, 6, TIME_COLUMNS, ' ');
	fputs_unlocked(" [", stream);
	write_number(stream, cpu, 0, CPU_DIGITS, '0');
	fputs_unlocked("]  ", stream);
	if (!writer->timehist->options.cpu_visual)
		return;
	write_repeated(stream, ' ', cpu);
	putc_unlocked(symbol, stream);
	write_repeated(stream, ' ', writer->timehist->history->cpus.count - cpu + 1);
}

static void write_stack(const struct row_writer *writer, uint32_t index, size_t spaces)
{
	const struct sched_stack *stack = &writer->timehist->history->stacks.items[index];

	for (size_t i = 0; i < MIN(stack->count, writer->timehist->options.max_stack); i++) {
		write_repeated(writer->stream, ' ', TAKE(spaces));
		fputs_unlocked(i ? " <- " : "  ", writer->stream);
		text_write(writer->stream, stack->functions[i]);
	}
}

static void write_switch(const struct row_writer *writer, const struct sched_step *step)
{
	const struct timehist_options *options = &writer->timehist->options;
	const struct sched_event *event = step->event;
	bool is_idle = sched_is_idle(writer->timehist->history, event->current);
	FILE *stream = writer->stream;
	size_t spaces = 0;

	write_place(writer, step->time_ns, event->cpu, is_idle ? 'i' : 's');
	write_repeated(stream, ' ', write_task(writer, event->current));
	write_duration(stream, step->leaving.wait_ns);
	write_duration(stream, step->leaving.delay_ns);
	write_duration(stream, step->run_ns);
	if (options->state) {
		write_repeated(stream, ' ', STATE_COLUMNS - 1);
		putc_unlocked(is_idle ? 'I' : event->state, stream);
	}
	if (options->next) {
		fputs_unlocked("  next: ", stream);
		spaces = write_task(writer, event->subject);
	}
	write_stack(writer, event->stack, spaces);
}

static void write_action(const struct row_writer *writer, const struct sched_event *event,
			 char symbol, const char *action)
{
	size_t figure_columns =
		3 * DURATION_COLUMNS + (writer->timehist->options.state ? STATE_COLUMNS : 0);

	write_place(writer, event->time_ns, event->cpu, symbol);
	write_repeated(writer->stream, ' ', write_task(writer, event->current) + figure_columns);
	fputs_unlocked(action, writer->stream);
	write_task(writer, event->subject);
}

static void write_step(const struct row_writer *writer, const struct sched_step *step)
{
	const struct timehist_options *options = &writer->timehist->options;
	const struct sched_event *event = step->event;

	switch (event->kind) {
	case SCHED_SWITCH:
		write_switch(writer, step);
		break;
	case SCHED_MIGRATION:
		if (!options->migrations)
			return;
		write_action(writer, event, 'm', "  migrated: ");
		fprintf(writer->stream, " cpu %u => %u", event->from_cpu, event->to_cpu);
		break;
	case SCHED_LOSS:
		write_place(writer, event->time_ns, event->cpu, '!');
		fprintf(writer->stream, "lost %u events on cpu %u", event->lost_count, event->cpu);
		break;
	default:
		if (!options->wakeups)
			return;
		write_action(writer, event, ' ', "  awakened: ");
		if (event->in_interrupt)
			fputs_unlocked(" by an interrupt", writer->stream);
	}
	putc_unlocked('\n', writer->stream);
}

static void write_heading(const struct row_writer *writer)
{
	const struct timehist_options *options = &writer->timehist->options;
	int cpus = options->cpu_visual ? writer->timehist->history->cpus.count : 0;
	int gap = cpus ? 2 : 0, names = writer->name_columns;
	FILE *stream = writer->stream;

	fputs("           time    cpu  ", stream);
	for (int cpu = 0; cpu < cpus; cpu++)
		fprintf(stream, "%x", cpu % 16);
	fprintf(stream, "%*s%-*s  wait time  sch delay   run time%s\n", gap, "", names, "task name",
		options->state ? "  state" : "");
	fprintf(stream, "%24s%*s%-*s     (msec)     (msec)     (msec)\n", "", cpus + gap, "", names,
		"[tid/pid]");
	fputs("--------------- ------  ", stream);
	write_repeated(stream, '-', cpus);
	write_repeated(stream, ' ', gap);
	write_repeated(stream, '-', names);
	fprintf(stream, "  ---------  ---------  ---------%s\n", options->state ? "  -----" : "");
}

struct sonde_error *timehist_write_rows(const struct timehist *timehist, FILE *stream)
{
	CLEANUP(row_writer_free)
	struct row_writer writer = { timehist, stream, .name_columns = LEAST_NAME_COLUMNS };
	CLEANUP(sched_walk_free) struct sched_walk walk = { 0 };

	TRY(render_labels(&writer));
	TRY(sched_walk_start(&walk, timehist->history, timehist->filter));
	write_heading(&writer);
	for (struct sched_step step; !ferror_unlocked(stream) && sched_walk_next(&walk, &step);)
		if (step.is_selected)
			write_step(&writer, &step);
	return NULL;
}
