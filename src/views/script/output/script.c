#include "views/script/output/script.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

enum {
	COMM_COLUMNS = 16
};

const char *const script_field_names[] = {
	"comm",   "pid", "tid", "cpu",    "time", "period",  "event",   "addr",
	"weight", "ip",  "sym", "symoff", "dso",  "srcline", "brstack", NULL,
};

struct script_options script_default_options(void)
{
	static const enum script_field shown[] = { SCRIPT_COMM, SCRIPT_TID,    SCRIPT_CPU,
						   SCRIPT_TIME, SCRIPT_PERIOD, SCRIPT_EVENT,
						   SCRIPT_IP,   SCRIPT_SYM,    SCRIPT_SYMOFF,
						   SCRIPT_DSO };
	struct script_options options = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		options.fields[shown[i]] = true;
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
	};

	return !sources[field] || event->attr.sample_type & sources[field];
}

static bool shows(const struct script *script, const struct meta_event *event,
		  enum script_field field)
{
	return script->options.fields[field] && script_event_has(event, field);
}

/* Readers take a line that starts with a space for a frame, and one with '#' for a comment. */
static void write_comm(FILE *stream, const char *comm, bool has_stack)
{
	size_t width = text_width(comm);

	if (!has_stack)
		fprintf(stream, "%*s", (int)(COMM_COLUMNS - MIN(width, (size_t)COMM_COLUMNS)), "");
	else if (*comm == ' ' || *comm == '#')
		fprintf(stream, "\\x%02x", *comm++);
	text_write(stream, width ? comm : "[unnamed]");
	/* They also expect a name of two characters or more. */
	fputs_unlocked(width == 1 && has_stack ? "  " : " ", stream);
}

static void write_origin(const struct script *script, const struct meta_event *event,
			 const struct origin *origin)
{
	const bool *fields = script->options.fields;
	FILE *stream = script->stream;

	if (fields[SCRIPT_PID] && fields[SCRIPT_TID])
		fprintf(stream, "%5d/%-5d ", origin->pid, origin->tid);
	else if (fields[SCRIPT_PID] || fields[SCRIPT_TID])
		fprintf(stream, "%5d ", fields[SCRIPT_PID] ? origin->pid : origin->tid);
	if (shows(script, event, SCRIPT_CPU))
		fprintf(stream, "[%03d] ", (int)origin->cpu);
	if (shows(script, event, SCRIPT_TIME)) {
		bool exact = script->options.nanoseconds;

		fprintf(stream, "%5" PRIu64 ".%0*" PRIu64 ": ", origin->time_ns / NS_PER_SECOND,
			exact ? 9 : 6, origin->time_ns % NS_PER_SECOND / (exact ? 1 : NS_PER_US));
	}
}

static void write_heading(const struct script *script, const struct meta_event *event,
			  const struct named_sample *sample, bool has_stack)
{
	FILE *stream = script->stream;

	if (shows(script, event, SCRIPT_COMM))
		write_comm(stream, sample->task.comm, has_stack);
	write_origin(script, event, &sample->origin);
	if (shows(script, event, SCRIPT_PERIOD))
		fprintf(stream, "%10" PRIu64 " ", sample->period);
	if (shows(script, event, SCRIPT_EVENT)) {
		text_write(stream, event->name);
		fputs_unlocked(": ", stream);
	}
	if (shows(script, event, SCRIPT_ADDR))
		fprintf(stream, "%16" PRIx64 " ", sample->data_address);
	if (shows(script, event, SCRIPT_WEIGHT))
		fprintf(stream, "%16" PRIu64 " ", sample->weight);
}

/* Readers drop a frame whose library has a space in its name. */
static const char *escape_space(char character)
{
	return character == ' ' ? "\\x20" : NULL;
}

static void write_frame(FILE *stream, const bool *fields, const struct named_site *site,
			const struct named_frame *frame, const char *library)
{
	if (fields[SCRIPT_IP])
		fprintf(stream, "%16" PRIx64, site->site.recorded_address);
	if (fields[SCRIPT_SYM]) {
		putc(' ', stream);
		text_write(stream, frame->function);
		if (fields[SCRIPT_SYMOFF] && site->path)
			fprintf(stream, "+0x%" PRIx64, named_site_offset(site));
	}
	if (fields[SCRIPT_DSO]) {
		fputs(" (", stream);
		text_write_replacing(stream, library ?: "[unknown]", escape_space);
		putc(')', stream);
	}
}

static void write_source_line(FILE *stream, const struct named_frame *frame)
{
	fputs("  ", stream);
	text_write(stream, frame->file ? path_last_part(frame->file) : "??");
	fprintf(stream, ":%u\n", frame->line);
}

static struct sonde_error *render_site(const bool *fields, const struct named_site *site,
				       struct slice *lines)
{
	CLEANUP(freep) char *text = NULL;
	size_t length;
	CLEANUP(fclosep) FILE *stream = open_memstream(&text, &length);

	if (!stream)
		return error_no_memory();
	for (uint32_t i = 0; i < site->names.frame_count; i++) {
		putc('\t', stream);
		write_frame(stream, fields, site, &site->names.frames[i],
			    i + 1 < site->names.frame_count ? "inlined" : site->path);
		putc('\n', stream);
		if (fields[SCRIPT_SRCLINE])
			write_source_line(stream, &site->names.frames[i]);
	}
	if (ferror(stream) || fclose(TAKE(stream)))
		return error_no_memory();
	*lines = (struct slice){ TAKE(text), length };
	return NULL;
}

static struct sonde_error *write_stack(struct script *script, const struct named_sample *sample)
{
	for (size_t i = 0; i < sample->site_count; i++) {
		const struct named_site *site = sample->sites[i];

		if (site->index >= script->site_lines.count)
			TRY(vec_resize(&script->site_lines, site->index + 1));

		struct slice *lines = &script->site_lines.items[site->index];
		if (!lines->bytes)
			TRY(render_site(script->options.fields, site, lines));
		fwrite_unlocked(lines->bytes, 1, lines->length, script->stream);
	}
	return NULL;
}

static void write_branches(FILE *stream, const struct named_sample *sample)
{
	for (size_t i = 0; i < sample->branch_count; i++)
		fprintf(stream, " 0x%" PRIx64 "/0x%" PRIx64 "/%c ", sample->branches[i].from,
			sample->branches[i].to, sample->branches[i].mispredicted ? 'M' : 'P');
}

struct sonde_error *script_write(struct script *script, const struct named_sample *sample)
{
	const struct meta_event *event = &script->meta->events.items[sample->origin.event];
	const bool *fields = script->options.fields;
	const struct named_site *leaf = sample->sites[0];
	bool shows_code = fields[SCRIPT_IP] || fields[SCRIPT_SYM] || fields[SCRIPT_DSO];
	bool has_stack =
		shows_code && !script->options.hide_stacks &&
		(sample->site_count > 1 || event->attr.sample_type & PERF_SAMPLE_CALLCHAIN);

	write_heading(script, event, sample, has_stack);
	if (has_stack) {
		putc_unlocked('\n', script->stream);
		TRY(write_stack(script, sample));
	} else if (shows_code) {
		putc_unlocked(' ', script->stream);
		write_frame(script->stream, fields, leaf, leaf->names.frames, leaf->path);
	}
	write_branches(script->stream, sample);
	putc_unlocked('\n', script->stream);
	if (!has_stack && fields[SCRIPT_SRCLINE])
		write_source_line(script->stream, leaf->names.frames);
	return NULL;
}

void script_free(struct script *script)
{
	vec_for_each (lines, &script->site_lines)
		free((void *)lines->bytes);
	vec_free(&script->site_lines);
}
