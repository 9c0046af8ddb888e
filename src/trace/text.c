#include "trace/text.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "trace/text_line.h"
#include "trace/text_scan.h"

#define EXPECTED_FIELDS "pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period"

enum {
	/* Also the longest line. It fits in a CPU's cache. */
	BLOCK_BYTES = 256 << 10,
	RECENT_FUNCTIONS = 1 << 14,
	RECENT_BRANCHES = 1 << 14,
	LONGEST_KEPT_BRANCH = 1024,
	MAX_SAMPLE_FRAMES = 1 << 16,
	PROGRESS_BLOCKS = 64,
};

/* A function as the text spells it. */
struct spelling {
	struct slice symbol, module;
	uint64_t entry;
};

static uint64_t hash_spelling(struct spelling key)
{
	return hash_combine(hash_combine(hash_slice(key.symbol), hash_slice(key.module)),
			    key.entry);
}

static inline bool equal_spelling(struct spelling a, struct spelling b)
{
	return a.entry == b.entry && equal_slice(a.symbol, b.symbol) &&
	       equal_slice(a.module, b.module);
}

struct spelt_function {
	struct spelling spelling;
	struct function *function;
};

DEFINE_MAP(spelling_map, struct spelling, const struct spelt_function *, hash_spelling,
	   equal_spelling)

/* A program takes the same few branches over and over, and all but a line's start repeats. */
struct known_branch {
	struct branch record;
	size_t length;
	char text[];
};

struct branch_cache {
	/* From the hash of what last came to each slot. What comes twice in a row is kept. */
	uint8_t tags[RECENT_BRANCHES];
	struct known_branch *known[RECENT_BRANCHES];
};

struct parser {
	const struct branch_sink *sink;
	const char *name;

	struct spelling_map functions;
	/* By the address of the entry, which spares hashing the names. */
	const struct spelt_function **recent;
	struct branch_cache *branches;
	struct arena arena;
	struct buffer scratch, plain;

	/* The last thread to be named, and its name. */
	int32_t named_tid;
	struct buffer comm;

	/* A sample waits for its frames. */
	bool has_sample;
	struct branch sample;
	struct buffer event;
	VEC(const struct function *) frames;
	/* The only frame is from the sample's own line. */
	bool has_own_place;

	struct text_line line;
	enum line_kind last_kind;
	uint64_t lines, records, nameless, strays, first_stray;
};

static void parser_free(struct parser *parser)
{
	spelling_map_free(&parser->functions);
	free(parser->recent);
	for (size_t i = 0; parser->branches && i < RECENT_BRANCHES; i++)
		free(parser->branches->known[i]);
	free(parser->branches);
	arena_free(&parser->arena);
	buffer_free(&parser->scratch);
	buffer_free(&parser->plain);
	buffer_free(&parser->comm);
	buffer_free(&parser->event);
	vec_free(&parser->frames);
}

static struct sonde_error *parser_start(struct parser *parser)
{
	parser->recent = calloc(RECENT_FUNCTIONS, sizeof(void *));
	parser->branches = calloc(1, sizeof(*parser->branches));
	return parser->recent && parser->branches ? NULL : error_no_memory();
}

/* Copies @text with one space for each run of blanks. */
static struct sonde_error *tidy(struct buffer *buffer, struct slice text)
{
	buffer_clear(buffer);
	for (size_t i = 0; i < text.length; i++) {
		bool is_space = text.bytes[i] == ' ' || text.bytes[i] == '\t';

		if (!is_space || !buffer->bytes.count || *vec_last(&buffer->bytes) != ' ')
			buffer_append(buffer, is_space ? " " : &text.bytes[i], 1);
	}
	return buffer_check(buffer);
}

static struct sonde_error *add_function(struct parser *parser, struct spelling key,
					const struct spelt_function **result)
{
	struct spelt_function *added = arena_alloc(&parser->arena, sizeof(*added));
	struct slice module =
		equal_slice(key.module, slice_of("[unknown]")) ? slice_of("") : key.module;

	key.symbol.bytes = arena_strndup(&parser->arena, key.symbol.bytes, key.symbol.length);
	key.module.bytes = arena_strndup(&parser->arena, key.module.bytes, key.module.length);
	if (!added || !key.symbol.bytes || !key.module.bytes)
		return error_no_memory();
	added->spelling = key;
	TRY(tidy(&parser->scratch, key.symbol));
	TRY(function_named(parser->sink->functions, slice_of(buffer_string(&parser->scratch)),
			   module, key.entry, &added->function));
	*result = added;
	return spelling_map_set(&parser->functions, key, added);
}

static inline struct sonde_error *find_place(struct parser *parser, const struct text_place *text,
					     struct branch_place *place)
{
	if (!text->address && !text->symbol.length)
		return NULL;

	uint64_t entry = text->address - text->offset;
	struct spelling key = {
		.symbol = text->symbol,
		.module = text->has_module ? text->module : slice_of(""),
		.entry = text->has_offset ? entry & TEXT_ENTRY_MASK : TEXT_ENTRY_UNKNOWN,
	};
	const struct spelt_function **recent = &parser->recent[hash_u64(entry) % RECENT_FUNCTIONS];

	if (unlikely(!*recent || !equal_spelling((*recent)->spelling, key))) {
		const struct spelt_function **known = spelling_map_find(&parser->functions, key);

		if (known)
			*recent = *known;
		else
			TRY(add_function(parser, key, recent));
	}
	*place = (struct branch_place){ text->address, (*recent)->function,
					text->has_offset && !text->offset };
	return NULL;
}

static struct sonde_error *send_sample(struct parser *parser)
{
	if (likely(!parser->has_sample))
		return NULL;
	parser->has_sample = false;
	parser->sample.text = buffer_string(&parser->event);
	parser->sample.stack = parser->frames.items;
	parser->sample.stack_depth = TAKE(parser->frames.count);
	return branch_send(parser->sink, &parser->sample);
}

static struct sonde_error *add_frame(struct parser *parser, const struct text_place *text)
{
	struct branch_place place = { 0 };

	if (TAKE(parser->has_own_place))
		parser->frames.count = 0;
	TRY(find_place(parser, text, &place));
	return place.function ? vec_push(&parser->frames, place.function) : NULL;
}

static struct sonde_error *send_name(struct parser *parser, const struct text_line *line)
{
	struct branch name = { .pid = line->record.pid,
			       .tid = line->record.tid,
			       .kind = BRANCH_NAME };

	if (name.tid == parser->named_tid &&
	    equal_slice(line->comm, slice_of(buffer_string(&parser->comm))))
		return NULL;
	parser->named_tid = name.tid;
	TRY(tidy(&parser->comm, line->comm));
	name.text = buffer_string(&parser->comm);
	return branch_send(parser->sink, &name);
}

static inline struct sonde_error *start_record(struct parser *parser, const struct text_line *line)
{
	parser->records++;
	TRY(send_sample(parser));
	return line->comm.length ? send_name(parser, line) : NULL;
}

static struct sonde_error *take_record(struct parser *parser, struct text_line *line)
{
	struct branch *record = &line->record;

	TRY(start_record(parser, line));
	switch (record->kind) {
	case BRANCH_SAMPLE:
		parser->sample = *record;
		parser->has_sample = true;
		TRY(add_frame(parser, &line->to));
		parser->has_own_place = true;
		return tidy(&parser->event, line->text);
	case BRANCH_ERROR:
		TRY(tidy(&parser->scratch, line->text));
		record->text = buffer_string(&parser->scratch);
		break;
	case BRANCH_FREQUENCY:
		break;
	default:
		TRY(find_place(parser, &line->from, &record->from));
		TRY(find_place(parser, &line->to, &record->to));
	}
	return branch_send(parser->sink, record);
}

static void count_stray(struct parser *parser)
{
	if (!parser->strays++)
		parser->first_stray = parser->lines;
}

static struct sonde_error *keep_branch(struct known_branch **slot, const struct text_line *line)
{
	free(*slot);
	*slot = malloc(sizeof(**slot) + line->event.length);
	if (!*slot)
		return error_no_memory();
	**slot = (struct known_branch){ line->record, line->event.length };
	memcpy((*slot)->text, line->event.bytes, line->event.length);
	return NULL;
}

static struct sonde_error *take_event(struct parser *parser, struct text_line *line)
{
	uint64_t hash = hash_slice(line->event);
	uint8_t *tag = &parser->branches->tags[hash % RECENT_BRANCHES];
	struct known_branch **slot = &parser->branches->known[hash % RECENT_BRANCHES];
	bool is_repeat = *tag == (uint8_t)(hash / RECENT_BRANCHES);
	struct known_branch *known = is_repeat ? *slot : NULL;

	*tag = (uint8_t)(hash / RECENT_BRANCHES);
	if (known && equal_slice(line->event, (struct slice){ known->text, known->length })) {
		known->record.time = line->record.time;
		known->record.pid = line->record.pid;
		known->record.tid = line->record.tid;
		TRY(start_record(parser, line));
		return branch_send(parser->sink, &known->record);
	}

	enum line_kind kind = text_line_parse_event(line);
	/* Among records that name their event, such a line is one that was cut short. */
	if (kind == LINE_NAMELESS) {
		kind = parser->records == parser->nameless ? LINE_RECORD : LINE_DAMAGED;
		parser->nameless += kind == LINE_RECORD;
	}
	if (kind == LINE_DAMAGED && starts_with(line->event, "DEFERRED CALLCHAIN"))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"%s has each stack in two parts\nprint it without --no-merge-callchains",
			parser->name);
	if (kind == LINE_DAMAGED)
		count_stray(parser);
	/* The frames that follow such a line are not those of the last sample. */
	if (kind != LINE_RECORD)
		return send_sample(parser);
	TRY(take_record(parser, line));
	if (is_repeat && line->record.kind <= BRANCH_STOP &&
	    line->event.length <= LONGEST_KEPT_BRANCH)
		return keep_branch(slot, line);
	return NULL;
}

static struct sonde_error *take_line(struct parser *parser, const char *bytes, size_t length)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t skipped = strlen(byte_order_mark);
	struct text_line *line = &parser->line;

	if (length < skipped || memcmp(bytes, byte_order_mark, skipped) != 0)
		skipped = 0;

	enum line_kind before = parser->last_kind;
	parser->last_kind = text_line_parse(bytes + skipped, length - skipped, line);
	parser->lines++;
	switch (parser->last_kind) {
	case LINE_HEAD:
		return take_event(parser, line);
	case LINE_RECORD:
		return take_record(parser, line);
	case LINE_FRAME:
		if (parser->has_sample && parser->frames.count < MAX_SAMPLE_FRAMES)
			return add_frame(parser, &line->to);
		count_stray(parser);
		return NULL;
	case LINE_SOURCE:
		if (before != LINE_FRAME && before != LINE_HEAD)
			count_stray(parser);
		return NULL;
	case LINE_DAMAGED:
	case LINE_STRAY:
		count_stray(parser);
		/* If this was the head of a sample, its frames must not go to the last one. */
		return before == LINE_BLANK ? send_sample(parser) : NULL;
	default:
		return NULL;
	}
}

/* The length of the colour code at @next, or 0. `grep --color` adds an "erase" to each. */
static size_t colour_code_length(const char *next, const char *end)
{
	const char *last = next + strlen("\033[");

	if (end - next < 3 || memcmp(next, "\033[", 2) != 0)
		return 0;
	while (last < end && (is_digit(*last) || *last == ';'))
		last++;
	return last < end && (*last == 'm' || *last == 'K') ? last + 1 - next : 0;
}

/* Text from a terminal has colours, and text from a web page has no-break spaces. */
static struct sonde_error *undo_pasting(struct buffer *copy, struct slice *text)
{
	static const char hard_space[] = "\xc2\xa0";
	const char *next = text->bytes, *end = next + text->length;

	if (likely(!memchr(next, hard_space[1], text->length) &&
		   !memchr(next, '\033', text->length)))
		return NULL;
	buffer_clear(copy);
	while (next < end) {
		bool is_space = end - next > 1 && memcmp(next, hard_space, 2) == 0;
		size_t colour_length = colour_code_length(next, end);

		if (!colour_length)
			buffer_append(copy, is_space ? " " : next, 1);
		next += colour_length ?: 1u + is_space;
	}
	*text = (struct slice){ buffer_string(copy), copy->bytes.count };
	return buffer_check(copy);
}

/* Takes each whole line, and with @is_last the rest too. */
static struct sonde_error *take_lines(struct parser *parser, struct slice *text, bool is_last)
{
	char line_end = memchr(text->bytes, '\n', text->length) ? '\n' : '\r';

	TRY(undo_pasting(&parser->plain, text));
	for (const char *end; (end = memchr(text->bytes, line_end, text->length));) {
		size_t length = end - text->bytes;

		TRY(take_line(parser, text->bytes, length));
		*text = (struct slice){ end + 1, text->length - length - 1 };
	}
	return is_last && text->length ? take_line(parser, text->bytes, text->length) : NULL;
}

void text_warn_of_strays(struct notes *notes, const char *name, uint64_t count, uint64_t first)
{
	if (count == 1)
		notes_warn(notes, "%s: 1 line was not understood and is left out: line %" PRIu64,
			   name, first);
	else if (count)
		notes_warn(notes,
			   "%s: %" PRIu64 " lines were not understood and are left out, the first "
			   "being line %" PRIu64,
			   name, count, first);
}

static struct sonde_error *finish(struct parser *parser, struct notes *notes)
{
	TRY(send_sample(parser));
	if (!parser->records)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s %s\nexpected perf.data, or text with thread IDs and times, "
				 "as from 'perf script --ns --itrace=bep -F " EXPECTED_FIELDS "'",
				 parser->name,
				 parser->lines
					 ? "has no line that is understood as a branch or a sample"
					 : "is empty");
	text_warn_of_strays(notes, parser->name, parser->strays, parser->first_stray);
	return NULL;
}

static struct sonde_error *refuse_binary(const char *name, const char *start)
{
	if (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s is UTF-16 text\nconvert it with 'iconv -f UTF-16 -t UTF-8'",
				 name);
	return error_new(SONDE_ERROR_FORMAT, "%s is neither perf.data nor text from 'perf script'",
			 name);
}

struct sonde_error *branch_text_read(int fd, const char *name, const struct branch_sink *sink,
				     struct notes *notes)
{
	CLEANUP(parser_free) struct parser parser = { sink, name };
	CLEANUP(freep) char *block = calloc(1, BLOCK_BYTES);
	struct stat status;
	uint64_t total_bytes = fstat(fd, &status) == 0 ? status.st_size : 0, done_bytes = 0;
	struct slice text = { block };
	bool is_last = false, in_long_line = false;

	if (!block)
		return error_no_memory();
	TRY(parser_start(&parser));
	for (uint64_t count = 1; !is_last; count++) {
		size_t got;

		memmove(block, text.bytes, text.length);
		TRY(fd_read_fully(fd, block + text.length, BLOCK_BYTES - text.length, &got, name));
		text = (struct slice){ block, text.length + got };
		is_last = text.length < BLOCK_BYTES;
		if (in_long_line) {
			const char *end = memchr(block, '\n', text.length);
			size_t skipped = end ? (size_t)(end + 1 - block) : text.length;

			text = (struct slice){ block + skipped, text.length - skipped };
			in_long_line = !end;
		}
		TRY(take_lines(&parser, &text, is_last));
		if (count == 1 && !parser.records && memchr(block, 0, got))
			return refuse_binary(name, block);
		if (text.length == BLOCK_BYTES) {
			parser.lines++;
			count_stray(&parser);
			text.length = 0;
			in_long_line = true;
		}
		done_bytes += got;
		if (count % PROGRESS_BLOCKS == 0)
			notes_progress(notes, "reading", done_bytes, total_bytes);
	}
	return finish(&parser, notes);
}
