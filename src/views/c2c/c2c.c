#include "views/c2c/c2c.h"

#include "arch/arch.h"
#include "base/index.h"
#include "os/cpu_set.h"

enum {
	USUAL_LINE_BYTES = 64
};

struct c2c_builder {
	const struct recording *recording;
	const struct c2c_options *options;
	struct c2c *c2c;
	/* How many of each line's loads count for its rank. Lines with none are not in it. */
	struct quad_map contention;
	struct index_map node_of_cpu;
	struct buffer name;
};

static void c2c_builder_free(struct c2c_builder *builder)
{
	quad_map_free(&builder->contention);
	index_map_free(&builder->node_of_cpu);
	buffer_free(&builder->name);
}

static struct sonde_error *index_nodes(struct c2c_builder *builder)
{
	vec_for_each (node, &builder->recording->meta->nodes) {
		struct cpu_set cpus = { 0 };

		/* A node may be only memory. */
		if (error_discard(cpu_set_parse(node->cpus, &cpus)))
			continue;
		cpu_set_for_each (cpu, &cpus)
			TRY(index_map_set(&builder->node_of_cpu, cpu, node->number));
	}
	return NULL;
}

static bool counts_for_rank(enum c2c_ranking ranking, struct data_source source)
{
	enum c2c_transfer transfer = c2c_transfer_of(source);

	switch (ranking) {
	case RANK_HITM:
		return transfer == TRANSFER_LOCAL_HITM || transfer == TRANSFER_REMOTE_HITM;
	case RANK_LOCAL_HITM:
		return transfer == TRANSFER_LOCAL_HITM;
	case RANK_REMOTE_HITM:
		return transfer == TRANSFER_REMOTE_HITM;
	case RANK_PEER:
		return transfer != TRANSFER_NONE && source.from_peer;
	default:
		return transfer != TRANSFER_NONE;
	}
}

static struct quad line_of(const struct c2c_builder *builder, const struct memory_sample *sample)
{
	return (struct quad){ sample->data.memory,
			      sample->data.offset & -(uint64_t)builder->c2c->line_bytes };
}

static struct sonde_error *measure_contention(struct c2c_builder *builder)
{
	vec_for_each (sample, &builder->c2c->samples.list) {
		struct quad_map_entry *line;

		if (!counts_for_rank(builder->options->ranking, sample->source))
			continue;
		TRY(quad_map_insert(&builder->contention, line_of(builder, sample), &line, NULL));
		line->value++;
		builder->c2c->contended++;
	}
	return NULL;
}

static void drop_quiet_lines(struct c2c_builder *builder)
{
	double min_loads = builder->options->min_percent / 100 * (double)builder->c2c->contended;
	struct memory_samples *samples = &builder->c2c->samples;
	size_t kept = 0;

	vec_for_each (sample, &samples->list) {
		const uint32_t *loads =
			quad_map_find(&builder->contention, line_of(builder, sample));

		if (loads && *loads >= min_loads)
			samples->list.items[kept++] = *sample;
	}
	samples->list.count = kept;
}

static const struct task *task_of(const struct c2c_builder *builder,
				  const struct memory_sample *sample)
{
	return &builder->c2c->samples.tasks.items[sample->task];
}

/* 0 for samples of the same row. */
static int compare_rows(const struct c2c_builder *builder, const struct memory_sample *a,
			const struct memory_sample *b)
{
	unsigned int fields = builder->options->fields;
	int order =
		COMPARE(a->data.memory, b->data.memory) ?: COMPARE(a->data.offset, b->data.offset);

	if (!order && (fields & C2C_BY_PID))
		order = COMPARE(task_of(builder, a)->pid, task_of(builder, b)->pid);
	if (!order && (fields & C2C_BY_TID))
		order = COMPARE(task_of(builder, a)->tid, task_of(builder, b)->tid);
	if (!order && (fields & C2C_BY_CODE))
		order = COMPARE(a->code->site.recorded_address, b->code->site.recorded_address);
	/* Two programs may have their code at one address. */
	if (!order && (fields & (C2C_BY_CODE | C2C_BY_DSO)) && a->code != b->code)
		order = strcmp(a->code->names.dso, b->code->names.dso);
	return order;
}

static int compare_samples(const void *left, const void *right, void *builder)
{
	const struct memory_sample *a = left, *b = right;

	return compare_rows(builder, a, b) ?: COMPARE(a->time_ns, b->time_ns);
}

static struct sonde_error *add_number(u32_vec *sorted, uint32_t number)
{
	size_t place = PARTITION_POINT(i, sorted->count, sorted->items[i] < number);

	if (place < sorted->count && sorted->items[place] == number)
		return NULL;
	return vec_splice(sorted, place, 0, &number, 1);
}

static struct sonde_error *add_to_row(const struct c2c_builder *builder, struct c2c_row *row,
				      const struct memory_sample *sample)
{
	const struct task *task = task_of(builder, sample);
	struct c2c_thread thread = { task->pid, task->tid, task->comm };
	const uint32_t *node = index_map_find(&builder->node_of_cpu, sample->cpu);
	size_t place =
		PARTITION_POINT(i, row->threads.count, row->threads.items[i].tid < task->tid);
	size_t known = place < row->threads.count && row->threads.items[place].tid == task->tid;

	c2c_counts_add(&row->counts, sample->source, sample->latency_cycles);
	if (sample->cpu != NO_CPU)
		TRY(add_number(&row->cpus, sample->cpu));
	if (node)
		TRY(add_number(&row->nodes, *node));
	return vec_splice(&row->threads, place, known, &thread, 1);
}

/* Yields a lasting copy of the name that has been built up. */
static struct sonde_error *take_name(struct c2c_builder *builder, const char **name)
{
	TRY(buffer_check(&builder->name));
	TRY(intern_string(&builder->c2c->names, buffer_string(&builder->name), name));
	buffer_clear(&builder->name);
	return NULL;
}

static struct sonde_error *start_row(struct c2c_builder *builder, struct c2c_line *line,
				     const struct memory_sample *sample)
{
	const struct task *task = task_of(builder, sample);
	struct data_site data = data_site_locate(builder->recording->replay, task, sample->address);
	struct c2c_row row = { .offset = sample->data.offset % builder->c2c->line_bytes };

	if (!line->rows.count) {
		line->address = sample->address - row.offset;
		line->dso = data.dso ?: UNKNOWN_NAME;
	}
	if (data.symbol) {
		symbol_demangle(data.symbol, DEMANGLE_NAME, &builder->name);
		TRY(take_name(builder, &row.variable));
		row.variable_offset = data.offset;
	}
	if (builder->options->fields & (C2C_BY_CODE | C2C_BY_DSO))
		row.dso = sample->code->names.dso;
	if (builder->options->fields & C2C_BY_CODE) {
		const struct named_frame *frame = sample->code->names.frames;

		row.ip = sample->code->site.recorded_address;
		row.function = frame->function;
		row.file = frame->file;
		row.line = frame->line;
	}
	return vec_push(&line->rows, row);
}

static struct sonde_error *fill_line(struct c2c_builder *builder, struct c2c_line *line,
				     const struct memory_sample *first, size_t count)
{
	CLEANUP(vec_free) u32_vec tids = { 0 };

	for (const struct memory_sample *sample = first; sample < first + count; sample++) {
		if (sample == first || compare_rows(builder, sample - 1, sample))
			TRY(start_row(builder, line, sample));
		TRY(add_to_row(builder, vec_last(&line->rows), sample));
		TRY(add_number(&tids, task_of(builder, sample)->tid));
		c2c_counts_add(&line->counts, sample->source, sample->latency_cycles);
	}
	line->contended = *quad_map_find(&builder->contention, line_of(builder, first));
	line->thread_count = tids.count;
	line->sharing = sharing_judge(first, count, builder->c2c->samples.tasks.items);
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct c2c_line *a = left, *b = right;

	return COMPARE(b->contended, a->contended)
		       ?: COMPARE(b->counts.of[C2C_REMOTE_HITM], a->counts.of[C2C_REMOTE_HITM])
		       ?: COMPARE(a->address, b->address);
}

static struct sonde_error *make_lines(struct c2c_builder *builder)
{
	struct memory_sample *samples = builder->c2c->samples.list.items;
	size_t count = builder->c2c->samples.list.count;
	struct c2c *c2c = builder->c2c;

	if (count)
		qsort_r(samples, count, sizeof(*samples), compare_samples, builder);
	for (size_t first = 0, past = 0; first < count; first = past) {
		struct quad line = line_of(builder, &samples[first]);

		while (past < count && equal_quad(line_of(builder, &samples[past]), line))
			past++;
		TRY(vec_resize(&c2c->lines, c2c->lines.count + 1));
		TRY(fill_line(builder, vec_last(&c2c->lines), &samples[first], past - first));
	}
	vec_sort(&c2c->lines, compare_lines);
	c2c->omitted_lines = builder->contention.count - c2c->lines.count;
	return NULL;
}

static void assess(struct c2c *c2c, struct notes *notes)
{
	const uint64_t *total = c2c->total.of;

	if (!total[C2C_SAMPLES] && c2c->other_operations)
		notes_warn(notes, "no sample says that it is a load or a store\n"
				  "that takes a memory event and, on AMD, Linux 6.1 or later");
	else if (!total[C2C_LOADS] && total[C2C_STORES])
		notes_warn(notes, "no load was sampled, and only loads show contention");
	else if (!total[C2C_STORES] && c2c->lines.count)
		notes_warn(notes, "no store was sampled, so the kind of sharing is uncertain");
}

struct sonde_error *c2c_build(struct recording *recording, const struct c2c_options *options,
			      struct c2c *c2c)
{
	CLEANUP(c2c_builder_free) struct c2c_builder builder = { recording, options, c2c };
	const struct arch *arch = arch_from_name(recording->meta->arch);
	uint32_t line_bytes =
		arch && arch->cache_line_bytes ? arch->cache_line_bytes : USUAL_LINE_BYTES;

	c2c->options = options;
	c2c->line_bytes = options->double_lines ? 2 * line_bytes : line_bytes;
	c2c->samples.options =
		(struct sample_options){ options->jobs,
					 options->with_source ? DETAIL_LINES : DETAIL_ADDRESSES,
					 .filter = options->filter };
	TRY(memory_samples_read(recording, &c2c->samples));
	c2c->total = c2c->samples.total;
	c2c->other_operations = c2c->samples.other_operations;
	c2c->without_address = c2c->samples.without_address;

	TRY(index_nodes(&builder));
	TRY(measure_contention(&builder));
	drop_quiet_lines(&builder);
	TRY(make_lines(&builder));
	assess(c2c, recording->notes);
	return sample_stream_assess(c2c->samples.stream, &c2c->quality);
}

void c2c_free(struct c2c *c2c)
{
	vec_for_each (line, &c2c->lines) {
		vec_for_each (row, &line->rows) {
			vec_free(&row->threads);
			vec_free(&row->cpus);
			vec_free(&row->nodes);
		}
		vec_free(&line->rows);
	}
	vec_free(&c2c->lines);
	memory_samples_free(&c2c->samples);
	quality_free(&c2c->quality);
	intern_table_free(&c2c->names);
}
