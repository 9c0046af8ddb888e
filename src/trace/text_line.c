#include "trace/text_line.h"

#include "trace/sampled_event.h"
#include "trace/text_scan.h"

static inline bool take_id(struct slice *word, int32_t *id)
{
	bool is_negative = take_character(word, '-');
	uint64_t value;

	if (!take_digits(word, &value) || value > INT32_MAX)
		return false;
	*id = is_negative ? -(int32_t)value : (int32_t)value;
	return true;
}

/* "PID/TID", or one number that has to stand for both. */
static inline bool parse_ids(struct slice word, struct branch *record)
{
	if (!take_id(&word, &record->pid))
		return false;
	record->tid = record->pid;
	return !word.length ||
	       (take_character(&word, '/') && take_id(&word, &record->tid) && !word.length);
}

/* "SECONDS.FRACTION" */
static inline bool parse_time(struct slice word, uint64_t *time_ns)
{
	enum {
		NS_DIGITS = 9
	};
	uint64_t seconds, fraction;

	if (!take_digits(&word, &seconds) || !take_character(&word, '.'))
		return false;

	size_t digits = take_digits(&word, &fraction);
	if (!digits || digits > NS_DIGITS || word.length || seconds >= INT64_MAX / NS_PER_SECOND)
		return false;
	for (; digits < NS_DIGITS; digits++)
		fraction *= 10;
	*time_ns = seconds * NS_PER_SECOND + fraction;
	return true;
}

/* Takes "+0xOFFSET" off the end of @name, if it is there. */
static inline bool take_offset(struct slice *name, uint64_t *offset)
{
	static const char lead[] = "+0x";
	const char *start = name->bytes, *end = start + name->length, *digits = end;

	while (digits > start && hex_digits[(unsigned char)digits[-1]])
		digits--;
	if ((size_t)(digits - start) <= strlen(lead) ||
	    memcmp(digits - strlen(lead), lead, strlen(lead)) != 0 ||
	    !parse_hex((struct slice){ digits, end - digits }, offset))
		return false;
	name->length = digits - strlen(lead) - start;
	return true;
}

/* Just past the bracket that closes the one before @start, or null. */
static const char *skip_brackets(const char *start, const char *end)
{
	const char *close = memchr(start, ')', end - start);

	if (!close || likely(!memchr(start, '(', close - start)))
		return close ? close + 1 : NULL;
	for (size_t depth = 1; start < end; start++) {
		depth += (*start == '(') - (*start == ')');
		if (!depth)
			return start + 1;
	}
	return NULL;
}

/* Just past the first ')' that ends a word, or null. */
static const char *skip_unpaired(const char *start, const char *end)
{
	do {
		start = memchr(start, ')', end - start);
	} while (start && ++start < end && !is_blank(*start));
	return start;
}

/*
 * "(DSO)", which may hold brackets of its own, as "(/bin/sh (deleted))" does. Where a name has a
 * word that starts with a bracket, as "(anonymous namespace)::f" does, more of the name follows.
 */
static inline bool take_module(struct text_scan *scan, struct text_place *place)
{
	const char *start = scan->next + 1, *close;

	if (scan->end - scan->next < 2 || *scan->next != '(')
		return false;
	close = skip_brackets(start, scan->end);
	/* Only in a path need brackets not be in pairs. */
	if (!close || (close < scan->end && !is_blank(*close)))
		close = *start == '/' ? skip_unpaired(start, scan->end) : NULL;
	if (!close)
		return false;

	place->module = (struct slice){ start, close - 1 - start };
	/* From "-F +dsoff". */
	take_offset(&place->module, &(uint64_t){ 0 });
	place->has_module = true;
	move_to(scan, close);
	return true;
}

static bool is_at_arrow(struct text_scan scan)
{
	uint64_t address;

	return take_if(&scan, "=>") && parse_hex(take_word(&scan), &address);
}

/* Without an offset, only what follows shows where a symbol with blanks in it ends. */
static bool is_past_symbol(struct text_scan scan)
{
	struct text_place ignored;

	if (!take_module(&scan, &ignored) && scan.next < scan.end && scan.end[-1] == ')')
		return false;
	return scan.next == scan.end || is_at_arrow(scan);
}

static inline bool take_place(struct text_scan *scan, struct text_place *place)
{
	*place = (struct text_place){ 0 };
	if (!parse_hex(take_word(scan), &place->address))
		return false;

	place->symbol.bytes = scan->next;
	if (!take_if(scan, "[unknown]")) {
		bool may_be_absent =
			scan->next == scan->end || *scan->next == '(' || *scan->next == '=';

		for (bool ended = may_be_absent && is_past_symbol(*scan); !ended;) {
			struct slice word = take_word(scan);

			place->symbol.length = word.bytes + word.length - place->symbol.bytes;
			place->has_offset = take_offset(&place->symbol, &place->offset);
			ended = place->has_offset || is_past_symbol(*scan);
		}
	}
	take_module(scan, place);
	return true;
}

static inline bool take_kind(struct text_scan *scan, struct branch *record)
{
	/* The commonest first. "hw" and "tx" have a second word, which passes for an extra flag. */
#define KIND(name, kind)                         \
	{                                        \
		{ name, sizeof(name) - 1 }, kind \
	}
	static const struct {
		struct slice name;
		enum branch_kind kind;
	} kinds[] = {
		KIND("jcc", BRANCH_JUMP),        KIND("call", BRANCH_CALL),
		KIND("return", BRANCH_RETURN),   KIND("jmp", BRANCH_JUMP),
		KIND("syscall", BRANCH_SYSCALL), KIND("sysret", BRANCH_RESUME),
		KIND("hw", BRANCH_INTERRUPT),    KIND("int", BRANCH_INTERRUPT),
		KIND("iret", BRANCH_RESUME),     KIND("async", BRANCH_STOP),
		KIND("tx", BRANCH_ABORT),        KIND("vmentry", BRANCH_INTERRUPT),
		KIND("vmexit", BRANCH_RESUME),
	};
#undef KIND
	struct slice name = { scan->next };

	/* A flag may follow with no blank between, as in "jcc/miss/". */
	while (name.bytes + name.length < scan->end && name.bytes[name.length] >= 'a')
		name.length++;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (equal_slice(name, kinds[i].name)) {
			record->kind = kinds[i].kind;
			record->is_conditional = i == 0;
			move_to(scan, name.bytes + name.length);
			return true;
		}
	}
	return false;
}

/* perf spells the combinations that it has no name for with a letter for each flag. */
static bool take_flag_letters(struct text_scan *scan, struct branch *record, bool *starts)
{
	struct slice word = take_word(scan);
	bool has[128] = { 0 };

	for (size_t i = 0; i < word.length; i++) {
		if (!strchr("bcrosyiABExghDtmn", word.bytes[i]))
			return false;
		has[(unsigned char)word.bytes[i]] = true;
	}
	if (has['A'])
		record->kind = BRANCH_ABORT;
	else if (has['c'])
		record->kind = has['s']   ? BRANCH_SYSCALL
			       : has['i'] ? BRANCH_INTERRUPT
					  : BRANCH_CALL;
	else if (has['r'])
		record->kind = has['s'] || has['i'] ? BRANCH_RESUME : BRANCH_RETURN;
	else
		record->kind = BRANCH_JUMP;
	record->is_conditional = has['o'];
	record->stops_trace = has['E'];
	record->in_transaction = has['x'];
	*starts = has['B'];

	/* An address can be spelt with the same letters, but another never follows it. */
	struct text_scan rest = *scan;
	uint64_t address;
	return has['b'] && parse_hex(take_word(&rest), &address);
}

/* Takes what newer versions of perf put between the kind and the address, such as "miss". */
static inline bool take_extra_flags(struct text_scan *scan, struct branch *record)
{
	enum {
		MOST_FLAGS = 4
	};

	for (int i = 0; i <= MOST_FLAGS; i++) {
		struct text_scan rest = *scan;
		struct slice word = take_word(&rest);
		uint64_t address;

		if (word.length && (is_digit(*word.bytes) || parse_hex(word, &address)))
			return true;
		if (ends_in(word, ')') && memchr(word.bytes, 'x', word.length))
			record->in_transaction = true;
		*scan = rest;
	}
	return false;
}

static inline bool take_flags(struct text_scan *scan, struct branch *record)
{
	bool starts = false;

	while (take_if(scan, "tr")) {
		if (take_if(scan, "strt"))
			starts = true;
		else if (take_if(scan, "end"))
			record->stops_trace = true;
		else
			return false;
	}
	if (!take_kind(scan, record)) {
		if (starts || record->stops_trace)
			record->kind = BRANCH_STOP;
		else if (!take_flag_letters(scan, record, &starts))
			return false;
	}
	if (starts)
		record->kind = BRANCH_START;
	return take_extra_flags(scan, record);
}

static inline bool parse_branch(struct text_scan scan, struct text_line *line)
{
	if (!take_flags(&scan, &line->record) || !take_place(&scan, &line->from) ||
	    !take_if(&scan, "=>") || !take_place(&scan, &line->to))
		return false;
	/* A branch to nowhere is how older versions of perf say that tracing stops. */
	line->record.stops_trace |= !line->to.address && !line->to.symbol.length;
	/* Otherwise the line was cut short. */
	return line->from.has_module == line->to.has_module;
}

/* "cbr: 47 freq: 4706 MHz (162%) ..." */
static bool parse_frequency(struct text_scan scan, struct branch *record)
{
	record->kind = BRANCH_FREQUENCY;
	while (scan.next < scan.end && !take_if(&scan, "freq:"))
		take_word(&scan);
	return parse_decimal(take_word(&scan), &record->value);
}

/* The sampled place is last. A data address may come before it, with or without a name. */
static void parse_sampled_place(struct text_scan scan, struct text_line *line)
{
	struct text_scan ahead = scan;
	struct text_place place;
	uint64_t address;

	if (parse_hex(take_word(&ahead), &address)) {
		struct text_scan second = ahead;

		if (parse_hex(take_word(&ahead), &address) && !is_past_symbol(ahead))
			scan = second;
	}
	/* A tracepoint's fields may start with a small number too. */
	while (take_place(&scan, &place) &&
	       (place.has_module || place.has_offset || place.address > UINT16_MAX))
		line->to = place;
}

/* "[PERIOD] [PLACE]", where an address of digits alone may have been taken for the period. */
static enum line_kind parse_nameless(struct text_scan scan, struct text_line *line)
{
	struct text_scan whole = { line->event.bytes, scan.end }, ahead = scan;
	uint64_t address;

	if (memmem(scan.next, scan.end - scan.next, " => ", strlen(" => ")))
		return LINE_DAMAGED;
	if (scan.next < scan.end &&
	    !(parse_hex(take_word(&ahead), &address) && address > UINT16_MAX)) {
		scan = whole;
		line->record.value = 1;
	}
	line->record.kind = BRANCH_SAMPLE;
	line->text = slice_of("samples");
	line->to = (struct text_place){ 0 };
	parse_sampled_place(scan, line);
	return line->to.address || scan.next == scan.end ? LINE_NAMELESS : LINE_DAMAGED;
}

/* "[PERIOD] EVENT: ..." */
enum line_kind text_line_parse_event(struct text_line *line)
{
	static const char *const unused[] = { "psb",  "mwait", "pwre", "exstop",
					      "pwrx", "evt",   "iflag" };
	struct text_scan scan = { line->event.bytes, line->event.bytes + line->event.length };
	struct text_scan start = scan;
	struct slice word = take_word(&scan);

	line->to = (struct text_place){ 0 };
	if (parse_decimal(word, &line->record.value)) {
		start = scan;
		word = take_word(&scan);
	} else {
		line->record.value = 1;
	}
	if (starts_with(word, "branches:"))
		return parse_branch(scan, line) ? LINE_RECORD : LINE_DAMAGED;
	if (starts_with(word, "PERF_RECORD_"))
		return LINE_IGNORED;
	if (!ends_in(word, ':'))
		return parse_branch(start, line) ? LINE_RECORD : parse_nameless(start, line);

	line->text = (struct slice){ word.bytes, word.length - 1 };
	struct slice name = sampled_event_name(line->text);
	if (is_word(name, "branches"))
		return parse_branch(scan, line) ? LINE_RECORD : LINE_DAMAGED;
	if (is_word(name, "cbr"))
		return parse_frequency(scan, &line->record) ? LINE_RECORD : LINE_DAMAGED;
	for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
		if (is_word(name, unused[i]))
			return LINE_IGNORED;
	line->record.kind = BRANCH_SAMPLE;
	parse_sampled_place(scan, line);
	return name.length ? LINE_RECORD : LINE_DAMAGED;
}

/* "[COMM] [PID/]TID [[CPU]] [MODE] TIME:" */
static inline bool take_header(struct text_scan *scan, struct text_line *line)
{
	const char *start = scan->next;
	struct slice ids = { start };

	for (struct slice word; (word = take_word(scan)).length;) {
		if (ends_in(word, ':') &&
		    parse_time((struct slice){ word.bytes, word.length - 1 }, &line->record.time) &&
		    parse_ids(ids, &line->record)) {
			line->comm = (struct slice){ start, ids.bytes - start };
			while (line->comm.length && is_blank(start[line->comm.length - 1]))
				line->comm.length--;
			return true;
		}
		bool is_mode = word.length == 1 && strchr("KUHGg", *word.bytes);
		if (!is_mode && (*word.bytes != '[' || !ends_in(word, ']')))
			ids = word;
	}
	return false;
}

static inline bool take_known_header(struct text_scan *scan, struct text_line *line)
{
	const struct text_head *head = &line->last_head;

	if (!head->length || (size_t)(scan->end - scan->next) < head->length ||
	    memcmp(scan->next, head->text, head->length) != 0)
		return false;
	line->record.time = head->time;
	line->record.pid = head->pid;
	line->record.tid = head->tid;
	line->comm = (struct slice){ scan->next, head->comm_length };
	move_to(scan, scan->next + head->length);
	return true;
}

static inline bool take_new_header(struct text_scan *scan, struct text_line *line)
{
	struct text_head *head = &line->last_head;
	const char *start = scan->next;

	if (!take_header(scan, line))
		return false;
	/* With no blank at its end, it could be the start of a longer word. */
	head->length = scan->next - start;
	if (head->length > sizeof(head->text) || !is_blank(scan->next[-1]))
		head->length = 0;
	memcpy(head->text, start, head->length);
	head->comm_length = line->comm.length;
	head->time = line->record.time;
	head->pid = line->record.pid;
	head->tid = line->record.tid;
	return true;
}

/* "type N [time T] cpu N pid N tid N ip ADDRESS code N: MESSAGE" */
static enum line_kind parse_error(struct text_scan scan, struct text_line *line)
{
	struct branch *record = &line->record;

	*record = (struct branch){ .kind = BRANCH_ERROR, .pid = -1, .tid = -1 };
	while (scan.next < scan.end) {
		struct slice key = take_word(&scan), value = take_word(&scan);

		if (is_word(key, "code")) {
			line->text = (struct slice){ scan.next, scan.end - scan.next };
			return LINE_RECORD;
		}
		if ((is_word(key, "pid") && !take_id(&value, &record->pid)) ||
		    (is_word(key, "tid") && !take_id(&value, &record->tid)) ||
		    (is_word(key, "time") && !is_word(value, "0") &&
		     !parse_time(value, &record->time)))
			break;
	}
	return LINE_DAMAGED;
}

/* "FILE:LINE" or "DSO[HEX]", and perhaps "(inlined)". */
static bool is_source_line(struct text_scan scan)
{
	struct slice word = take_word(&scan);

	take_if(&scan, "(inlined)");
	if (scan.next < scan.end)
		return false;
	if (ends_in(word, ']'))
		return memchr(word.bytes, '[', word.length);
	return is_digit(word.bytes[word.length - 1]) && memchr(word.bytes, ':', word.length);
}

bool text_take_line(struct slice *text, struct slice *line)
{
	if (!text->length)
		return false;

	const char *end = memchr(text->bytes, '\n', text->length);
	size_t taken = end ? (size_t)(end + 1 - text->bytes) : text->length;

	*line = (struct slice){ text->bytes, end ? taken - 1 : taken };
	*text = (struct slice){ text->bytes + taken, text->length - taken };
	return true;
}

enum line_kind text_line_parse(const char *bytes, size_t length, struct text_line *line)
{
	/* Copying it is quicker than what compilers do to clear so many bytes. */
	static const struct branch no_record;
	struct text_scan start = { bytes, bytes + length };

	while (start.end > bytes && is_blank(start.end[-1]))
		start.end--;
	move_to(&start, bytes);
	if (start.next == start.end)
		return LINE_BLANK;
	if (*start.next == '#')
		return LINE_IGNORED;

	struct text_scan scan = start;
	line->record = no_record;
	line->comm = line->text = (struct slice){ bytes };
	if (take_known_header(&scan, line) || take_new_header(&scan, line)) {
		line->event = (struct slice){ scan.next, scan.end - scan.next };
		return LINE_HEAD;
	}

	scan = start;
	if (take_if(&scan, "instruction") && take_if(&scan, "trace") && take_if(&scan, "error"))
		return parse_error(scan, line);

	/* A sentence can start with a word such as "add", so a frame must show more than that. */
	scan = start;
	if (take_place(&scan, &line->to) && scan.next == scan.end &&
	    (line->to.has_module || line->to.has_offset ||
	     (*bytes == '\t' && (line->to.address > UINT8_MAX || scan.end[-1] == ']'))))
		return LINE_FRAME;
	return is_source_line(start) ? LINE_SOURCE : LINE_STRAY;
}
