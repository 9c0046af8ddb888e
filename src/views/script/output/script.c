#include "views/script/output/script.h"

#include "format/parallel_text.h"
#include "format/put.h"
#include "views/script/output/site_texts.h"

enum {
	COMM_COLUMNS = 16,
	MISC_COLUMNS = 6,
	MAX_PADDING = 256,
	/* The text of a batch is to stay in the CPU's cache. A line has some tens of bytes. */
	BATCH_LINES = 8192,
	BATCH_TEXT_BYTES = 512 << 10,
};

/* How the samples of one event are shown. */
struct event_style {
	const char *name;
	enum script_layout layout;
	/* A bit for each field that is wanted and was recorded. */
	uint32_t fields;
	bool has_chains;
	size_t name_columns;
};

/* A sample, with all that it takes to format it while the recording is read further. */
struct entry {
	struct event_style style;
	struct origin origin;
	struct task task;
	uint8_t cpu_mode;
	uint64_t period, data_address, weight;
	uint32_t name_padding, site_count, branch_count;
	/* These follow each other in the batch's text: the lines before it, and its payload. */
	size_t prelude_bytes, payload_bytes;
};

struct script_batch {
	VEC(struct entry) entries;
	/* Those of each entry in turn. Any more text comes after the last. */
	VEC(const struct named_site *) sites;
	VEC(struct sample_branch) branches;
	struct buffer text;
};

struct script_writer {
	const struct script *script;
	struct site_texts site_texts;

	/* The rest is for taking samples. By event: */
	_Alignas(CACHE_LINE_BYTES) VEC(struct event_style) styles;
	struct payload_texts payloads;
	struct buffer payload;
	/* Of the longest name of an event, or 0 until that is needed. */
	size_t event_columns;
};

const char *const script_field_names[] = {
	"comm", "pid", "tid",    "cpu", "misc",  "time",    "period",  "event", "addr", "weight",
	"ip",   "sym", "symoff", "dso", "dsoff", "srcline", "brstack", "trace", NULL,
};

struct script_options script_default_options(void)
{
	static const enum script_field shown[] = { SCRIPT_COMM, SCRIPT_TID,    SCRIPT_CPU,
						   SCRIPT_TIME, SCRIPT_PERIOD, SCRIPT_EVENT,
						   SCRIPT_IP,   SCRIPT_SYM,    SCRIPT_SYMOFF,
						   SCRIPT_DSO };
	struct script_options options = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		options.fields[LAYOUT_SAMPLES][shown[i]] =
			options.fields[LAYOUT_TRACEPOINTS][shown[i]] = true;
	options.fields[LAYOUT_TRACEPOINTS][SCRIPT_PERIOD] = false;
	options.fields[LAYOUT_TRACEPOINTS][SCRIPT_TRACE] = true;
	return options;
}

bool script_event_has(const struct meta_event *event, enum script_field field)
{
	static const uint64_t sources[SCRIPT_FIELD_COUNT] = {
		[SCRIPT_CPU] = PERF_SAMPLE_CPU,
		[SCRIPT_TIME] = PERF_SAMPLE_TIME,
		[SCRIPT_ADDR] = PERF_SAMPLE_ADDR,
		[SCRIPT_WEIGHT] = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT,
		[SCRIPT_BRSTACK] = PERF_SAMPLE_BRANCH_STACK,
		[SCRIPT_TRACE] = PERF_SAMPLE_RAW,
	};

	return !sources[field] || event->attr.sample_type & sources[field];
}

static struct event_style style_of(const struct script_options *options,
				   const struct meta_event *event)
{
	struct event_style style = {
		.name = event->name,
		.layout = event->attr.type == PERF_TYPE_TRACEPOINT ? LAYOUT_TRACEPOINTS
								   : LAYOUT_SAMPLES,
		.has_chains = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
		.name_columns = text_width(event->name),
	};

	for (enum script_field field = 0; field < SCRIPT_FIELD_COUNT; field++)
		if (options->fields[style.layout][field] && script_event_has(event, field))
			style.fields |= 1U << field;
	return style;
}

static bool shows(const struct event_style *style, enum script_field field)
{
	return style->fields >> field & 1;
}

/* Readers take a line that starts with a space for a frame, and one with '#' for a comment. */
static void put_comm(struct buffer *text, const char *comm, bool has_stack)
{
	size_t width = text_width(comm);

	if (!has_stack)
		put_repeated(text, ' ', COMM_COLUMNS - MIN(width, (size_t)COMM_COLUMNS));
	else if (*comm == ' ' || *comm == '#')
		buffer_printf(text, "\\x%02x", *comm++);
	put_name(text, width ? comm : "[unnamed]");
	/* They also expect a name of two characters or more. */
	put_repeated(text, ' ', width == 1 && has_stack ? 2 : 1);
}

/* perf's letters for the field "misc". */
static const char *mode_letter(uint8_t cpu_mode)
{
	static const char *const letters[] = {
		[PERF_RECORD_MISC_KERNEL] = "K",     [PERF_RECORD_MISC_USER] = "U",
		[PERF_RECORD_MISC_HYPERVISOR] = "H", [PERF_RECORD_MISC_GUEST_KERNEL] = "G",
		[PERF_RECORD_MISC_GUEST_USER] = "g",
	};

	return cpu_mode < ARRAY_SIZE(letters) && letters[cpu_mode] ? letters[cpu_mode] : "";
}

static const char *flag_letters(const struct record *record)
{
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		return record->misc & PERF_RECORD_MISC_MMAP_DATA ? "M" : "";
	if (record->type == PERF_RECORD_COMM)
		return record->misc & PERF_RECORD_MISC_COMM_EXEC ? "E" : "";
	if (record_is_switch(record) && record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
	return "";
}

/* Pads what has been put since @start, which is ASCII. */
static void fill_columns(struct buffer *text, size_t start, size_t columns)
{
	put_repeated(text, ' ', columns - MIN(columns, text->bytes.count - start));
}

static void put_ids(struct buffer *text, const struct event_style *style,
		    const struct origin *origin)
{
	const int columns = 5;

	if (!shows(style, SCRIPT_PID) && !shows(style, SCRIPT_TID))
		return;
	put_signed(text, shows(style, SCRIPT_PID) ? origin->pid : origin->tid, columns, ' ');
	if (shows(style, SCRIPT_PID) && shows(style, SCRIPT_TID)) {
		put_string(text, "/");

		size_t start = text->bytes.count;

		put_signed(text, origin->tid, 0, ' ');
		fill_columns(text, start, columns);
	}
	put_string(text, " ");
}

static void put_origin(struct buffer *text, const struct script_options *options,
		       const struct event_style *style, const struct origin *origin,
		       uint8_t cpu_mode, const char *flags)
{
	put_ids(text, style, origin);
	if (shows(style, SCRIPT_CPU)) {
		put_string(text, "[");
		put_signed(text, (int32_t)origin->cpu, 3, '0');
		put_string(text, "] ");
	}
	if (shows(style, SCRIPT_MISC)) {
		size_t start = text->bytes.count;

		put_string(text, mode_letter(cpu_mode));
		put_string(text, flags);
		fill_columns(text, start, MISC_COLUMNS);
	}
	if (shows(style, SCRIPT_TIME)) {
		if (options->nanoseconds)
			put_fixed(text, origin->time_ns, 5, 9);
		else
			put_fixed(text, origin->time_ns / NS_PER_US, 5, 6);
		put_string(text, ": ");
	}
}

void script_put_origin(struct buffer *text, const struct script_options *options,
		       const struct meta *meta, const struct record *record,
		       const struct origin *origin, const char *comm)
{
	if (options->fields[LAYOUT_SAMPLES][SCRIPT_COMM])
		put_comm(text, comm, false);
	if (!meta->events.count)
		return;

	struct event_style style = style_of(
		options, &meta->events.items[origin->event == NO_EVENT ? 0 : origin->event]);

	put_origin(text, options, &style, origin, record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		   flag_letters(record));
}

static void put_heading(struct buffer *text, const struct script_options *options,
			const struct entry *entry, bool has_stack)
{
	const struct event_style *style = &entry->style;

	if (shows(style, SCRIPT_COMM))
		put_comm(text, entry->task.comm, has_stack);
	put_origin(text, options, style, &entry->origin, entry->cpu_mode, "");
	if (shows(style, SCRIPT_PERIOD)) {
		put_decimal(text, entry->period, 10, ' ');
		put_string(text, " ");
	}
	if (shows(style, SCRIPT_EVENT)) {
		put_repeated(text, ' ', entry->name_padding);
		put_name(text, style->name);
		put_string(text, ": ");
	}
	if (shows(style, SCRIPT_ADDR)) {
		put_hex(text, entry->data_address, 16);
		put_string(text, " ");
	}
	if (shows(style, SCRIPT_WEIGHT)) {
		put_decimal(text, entry->weight, 16, ' ');
		put_string(text, " ");
	}
}

static void put_branch(struct buffer *text, const struct sample_branch *branch)
{
	put_string(text, " 0x");
	put_hex(text, branch->from, 0);
	put_string(text, "/0x");
	put_hex(text, branch->to, 0);
	put_string(text, branch->mispredicted ? "/M " : "/P ");
}

/* Where the formatting of a batch has got to. */
struct formatter {
	struct site_texts *site_texts;
	unsigned int worker;
	const struct named_site *const *sites;
	const struct sample_branch *branches;
	const char *taken_text;
	struct buffer *text;
};

static void put_taken_text(struct formatter *formatter, size_t size_bytes)
{
	if (size_bytes)
		put_bytes(formatter->text, formatter->taken_text, size_bytes);
	formatter->taken_text += size_bytes;
}

static struct sonde_error *put_sites(const struct formatter *formatter, const struct entry *entry,
				     enum site_form form, size_t count)
{
	const struct site_request request = { formatter->worker, entry->style.layout, form,
					      &entry->task };

	for (size_t i = 0; i < count; i++) {
		struct slice lines;

		TRY(site_texts_find(formatter->site_texts, &request, formatter->sites[i], &lines));
		put_bytes(formatter->text, lines.bytes, lines.length);
	}
	return NULL;
}

static struct sonde_error *put_entry(struct formatter *formatter, const struct entry *entry)
{
	const struct script_options *options = formatter->site_texts->options;
	const struct event_style *style = &entry->style;
	struct buffer *text = formatter->text;
	bool shows_code = shows(style, SCRIPT_IP) || shows(style, SCRIPT_SYM) ||
			  shows(style, SCRIPT_DSO) || shows(style, SCRIPT_DSOFF);
	bool has_stack =
		shows_code && !options->hide_stacks && (entry->site_count > 1 || style->has_chains);

	put_taken_text(formatter, entry->prelude_bytes);
	put_heading(text, options, entry, has_stack);
	put_taken_text(formatter, entry->payload_bytes);
	if (has_stack) {
		put_string(text, "\n");
		TRY(put_sites(formatter, entry, SITE_IN_STACK, entry->site_count));
	} else if (shows_code &&
		   (style->layout == LAYOUT_SAMPLES || options->locates_tracepoints)) {
		TRY(put_sites(formatter, entry, SITE_IN_LINE, 1));
	}
	for (size_t i = 0; i < entry->branch_count; i++)
		put_branch(text, formatter->branches++);
	put_string(text, "\n");
	if (!has_stack && shows(style, SCRIPT_SRCLINE))
		TRY(put_sites(formatter, entry, SITE_SOURCE_LINE, 1));
	formatter->sites += entry->site_count;
	return NULL;
}

FLATTEN static struct sonde_error *format_batch(void *context, const void *taken,
						unsigned int worker, struct buffer *text)
{
	struct script_writer *writer = context;
	const struct script_batch *batch = taken;
	const char *start = buffer_string(&batch->text);
	struct formatter formatter = { &writer->site_texts,   worker, batch->sites.items,
				       batch->branches.items, start,  text };

	vec_for_each (entry, &batch->entries)
		TRY(put_entry(&formatter, entry));
	put_taken_text(&formatter, start + batch->text.bytes.count - formatter.taken_text);
	return NULL;
}

/* A pipe may name an event, or add one, at any time. */
static struct sonde_error *find_style(struct script_writer *writer, uint32_t index,
				      struct event_style *style)
{
	const struct meta_event *event = &writer->script->meta->events.items[index];

	if (index >= writer->styles.count)
		TRY(vec_resize(&writer->styles, index + 1));
	if (writer->styles.items[index].name != event->name)
		writer->styles.items[index] = style_of(writer->script->options, event);
	*style = writer->styles.items[index];
	return NULL;
}

/* Payloads start in one column. */
static uint32_t find_name_padding(struct script_writer *writer, const struct event_style *style)
{
	if (style->layout != LAYOUT_TRACEPOINTS)
		return 0;
	if (writer->event_columns < style->name_columns)
		vec_for_each (other, &writer->script->meta->events)
			writer->event_columns = MAX(writer->event_columns, text_width(other->name));
	return MIN(writer->event_columns - style->name_columns, (size_t)MAX_PADDING);
}

static struct sonde_error *take_payload(struct script_writer *writer,
					const struct named_sample *sample, struct buffer *text)
{
	buffer_clear(&writer->payload);
	TRY(payload_texts_append(&writer->payloads, &sample->origin, &sample->task,
				 *sample->payload, &writer->payload));
	put_name(text, buffer_string(&writer->payload));
	return NULL;
}

static struct sonde_error *take_sample(struct script_writer *writer, struct script_batch *batch,
				       const struct named_sample *sample, size_t prelude_bytes)
{
	size_t payload_start = batch->text.bytes.count;

	TRY(vec_reserve(&batch->entries, 1));

	struct entry *entry = &batch->entries.items[batch->entries.count];

	TRY(find_style(writer, sample->origin.event, &entry->style));
	if (sample->payload && shows(&entry->style, SCRIPT_TRACE))
		TRY(take_payload(writer, sample, &batch->text));
	TRY(vec_append(&batch->sites, sample->sites, sample->site_count));
	if (sample->branch_count)
		TRY(vec_append(&batch->branches, sample->branches, sample->branch_count));
	entry->origin = sample->origin;
	entry->task = sample->task;
	entry->cpu_mode = sample->cpu_mode;
	entry->period = sample->period;
	entry->data_address = sample->data_address;
	entry->weight = sample->weight;
	entry->name_padding = find_name_padding(writer, &entry->style);
	entry->site_count = sample->site_count;
	entry->branch_count = sample->branch_count;
	entry->prelude_bytes = prelude_bytes;
	entry->payload_bytes = batch->text.bytes.count - payload_start;
	batch->entries.count++;
	return NULL;
}

static bool is_full(const struct script_batch *batch)
{
	return batch->entries.count + batch->sites.count + batch->branches.count >= BATCH_LINES ||
	       batch->text.bytes.count >= BATCH_TEXT_BYTES;
}

static struct sonde_error *take_batch(void *context, void *taken, bool *is_last)
{
	struct script_writer *writer = context;
	struct script_batch *batch = taken;

	batch->entries.count = batch->sites.count = batch->branches.count = 0;
	buffer_clear(&batch->text);
	while (!*is_last && !is_full(batch)) {
		const struct named_sample *sample;
		size_t start = batch->text.bytes.count;

		TRY(writer->script->source(writer->script->context, &sample, &batch->text));
		if (sample)
			TRY(take_sample(writer, batch, sample, batch->text.bytes.count - start));
		*is_last = !sample;
	}
	return buffer_check(&batch->text);
}

static void free_batch(void *taken)
{
	struct script_batch *batch = taken;

	vec_free(&batch->entries);
	vec_free(&batch->sites);
	vec_free(&batch->branches);
	buffer_free(&batch->text);
}

static void script_writer_free(struct script_writer *writer)
{
	site_texts_free(&writer->site_texts);
	vec_free(&writer->styles);
	payload_texts_free(&writer->payloads);
	buffer_free(&writer->payload);
}

struct sonde_error *script_write(const struct script *script, FILE *stream)
{
	static const struct parallel_text batches = { sizeof(struct script_batch), free_batch,
						      take_batch, format_batch };
	CLEANUP(script_writer_free)
	struct script_writer writer = { script,
					{ script->options, PTHREAD_MUTEX_INITIALIZER },
					.payloads.meta = script->meta };

	return parallel_text_write(&batches, script->jobs, &writer, stream);
}
