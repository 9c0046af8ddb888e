/*
 * The rows of timehist, in perf's columns. There can be millions, so names are rendered once, and
 * numbers without printf().
 */
#include "base/text.h"
#include "views/sched/output/writers.h"

enum {
	TIME_COLUMNS = 15,
	CPU_DIGITS = 4,
	LEAST_NAME_COLUMNS = 30,
	DURATION_COLUMNS = 11,
	STATE_COLUMNS = 7,
	PIECE_BYTES = 32,
	PENDING_BYTES = 16 << 10,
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
	/* A call to the stream for each piece would cost more than making the piece. */
	size_t pending_bytes;
	char pending[PENDING_BYTES];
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

static void flush(struct row_writer *writer)
{
	fwrite(writer->pending, 1, TAKE(writer->pending_bytes), writer->stream);
}

/* Room for a short piece of text, which the caller then counts in. */
static inline char *make_room(struct row_writer *writer)
{
	if (unlikely(writer->pending_bytes > PENDING_BYTES - PIECE_BYTES))
		flush(writer);
	return writer->pending + writer->pending_bytes;
}

static inline void write_bytes(struct row_writer *writer, const char *bytes, size_t length)
{
	if (unlikely(length > PIECE_BYTES)) {
		flush(writer);
		fwrite(bytes, 1, length, writer->stream);
		return;
	}
	memcpy(make_room(writer), bytes, length);
	writer->pending_bytes += length;
}

static inline void write_string(struct row_writer *writer, const char *text)
{
	write_bytes(writer, text, strlen(text));
}

static inline void write_repeated(struct row_writer *writer, char character, size_t count)
{
	while (count) {
		size_t length = MIN(count, (size_t)PIECE_BYTES);

		memset(make_room(writer), character, PIECE_BYTES);
		writer->pending_bytes += length;
		count -= length;
	}
}

/* Writes @value / 10^@decimals at the right of @columns, which start with @padding. */
static inline void write_number(struct row_writer *writer, uint64_t value, int decimals,
				int columns, char padding)
{
	char *text = make_room(writer);
	uint64_t fitting = 1;

	for (int digit = decimals > 0; digit < columns; digit++)
		fitting *= 10;
	for (uint64_t excess = unlikely(value >= fitting) ? value / fitting : 0; excess;
	     excess /= 10)
		columns++;
	memset(text, padding, PIECE_BYTES);
	writer->pending_bytes += columns;

	char *next = text + columns;
	for (int digit = 0; digit < decimals; digit++, value /= 10)
		*--next = '0' + value % 10;
	if (decimals)
		*--next = '.';
	do
		*--next = '0' + value % 10;
	while (value /= 10);
}

static inline void write_duration(struct row_writer *writer, uint64_t duration_ns)
{
	write_string(writer, " ");
	if (duration_ns == SCHED_UNKNOWN)
		write_string(writer, "         -");
	else
		write_number(writer, duration_ns / NS_PER_US, 3, DURATION_COLUMNS - 1, ' ');
}

/* Returns how many more columns would fill that of the names. */
static size_t write_task(struct row_writer *writer, uint32_t task)
{
	const struct label *label = &writer->labels.items[task];

	write_bytes(writer, writer->label_text + label->offset, label->length);
	return writer->name_columns - label->columns;
}

static void write_place(struct row_writer *writer, uint64_t time_ns, uint32_t cpu, char symbol)
{
	write_number(writer, time_ns / NS_PER_US, 6, TIME_COLUMNS, ' ');
	write_string(writer, " [");
	write_number(writer, cpu, 0, CPU_DIGITS, '0');
	write_string(writer, "]  ");
	if (!writer->timehist->options.cpu_visual)
		return;
	write_repeated(writer, ' ', cpu);
	write_repeated(writer, symbol, 1);
	write_repeated(writer, ' ', writer->timehist->history->cpus.count - cpu + 1);
}

static void write_stack(struct row_writer *writer, uint32_t index, size_t spaces)
{
	const struct sched_stack *stack = &writer->timehist->history->stacks.items[index];

	for (size_t i = 0; i < MIN(stack->count, writer->timehist->options.max_stack); i++) {
		write_repeated(writer, ' ', TAKE(spaces));
		write_string(writer, i ? " <- " : "  ");
		flush(writer);
		text_write(writer->stream, stack->functions[i]);
	}
}

static void write_switch(struct row_writer *writer, const struct sched_step *step)
{
	const struct timehist_options *options = &writer->timehist->options;
	const struct sched_event *event = step->event;
	bool is_idle = sched_is_idle(writer->timehist->history, event->current);
	size_t spaces = 0;

	write_place(writer, step->time_ns, event->cpu, is_idle ? 'i' : 's');
	write_repeated(writer, ' ', write_task(writer, event->current));
	write_duration(writer, step->leaving.wait_ns);
	write_duration(writer, step->leaving.delay_ns);
	write_duration(writer, step->run_ns);
	if (options->state) {
		write_repeated(writer, ' ', STATE_COLUMNS - 1);
		write_repeated(writer, is_idle ? 'I' : event->state, 1);
	}
	if (options->next) {
		write_string(writer, "  next: ");
		spaces = write_task(writer, event->subject);
	}
	write_stack(writer, event->stack, spaces);
}

static void write_action(struct row_writer *writer, const struct sched_event *event, char symbol,
			 const char *action)
{
	size_t figure_columns =
		3 * DURATION_COLUMNS + (writer->timehist->options.state ? STATE_COLUMNS : 0);

	write_place(writer, event->time_ns, event->cpu, symbol);
	write_repeated(writer, ' ', write_task(writer, event->current) + figure_columns);
	write_string(writer, action);
	write_task(writer, event->subject);
}

FLATTEN static void write_step(struct row_writer *writer, const struct sched_step *step)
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
		flush(writer);
		fprintf(writer->stream, " cpu %u => %u", event->from_cpu, event->to_cpu);
		break;
	case SCHED_LOSS:
		write_place(writer, event->time_ns, event->cpu, '!');
		flush(writer);
		fprintf(writer->stream, "lost %u events on cpu %u", event->lost_count, event->cpu);
		break;
	default:
		if (!options->wakeups)
			return;
		write_action(writer, event, ' ', "  awakened: ");
		if (event->in_interrupt)
			write_string(writer, " by an interrupt");
	}
	write_string(writer, "\n");
}

static void write_heading(struct row_writer *writer)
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
	write_string(writer, "--------------- ------  ");
	write_repeated(writer, '-', cpus);
	write_repeated(writer, ' ', gap);
	write_repeated(writer, '-', names);
	write_string(writer, "  ---------  ---------  ---------");
	write_string(writer, options->state ? "  -----\n" : "\n");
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
	flush(&writer);
	return NULL;
}
