#include "perfdata/trace/print.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "perfdata/trace/evaluate.h"
#include "perfdata/trace/pointers.h"

#define PATTERN_START "\nprint fmt: \""
/* In place of what depends on a variable of the kernel's. */
#define UNKNOWN_TEXT "?"

enum {
	MAX_WIDTH = 1024,
	MAX_TEXT_BYTES = 64 << 10,
	NO_PRECISION = -1,
};

/* The kernel does not escape the quotes in a pattern, so that ends where its arguments begin. */
static const char *unescape_pattern(char *pattern)
{
	const char *next = pattern;

	while (*next && !(*next == '"' &&
			  (text_starts_with(next, "\", ") || !next[1 + strspn(next + 1, " \n")])))
		*pattern++ = trace_literal_next(&next);
	next += *next == '"';
	*pattern = '\0';
	return next;
}

struct sonde_error *trace_printer_init(struct trace_printer *printer,
				       const struct trace_format *format)
{
	char *text = arena_strndup(&printer->arena, format->text.bytes, format->text.length);

	if (!text)
		return error_no_memory();
	printer->format = *format;

	char *pattern = strstr(text, PATTERN_START);

	if (!pattern)
		return NULL;
	/* Each use of a field looks through all of this text. */
	printer->format.text.length = pattern - text;
	pattern += strlen(PATTERN_START);

	struct sonde_error *error = trace_expressions_parse(
		unescape_pattern(pattern), &printer->format, &printer->arena, &printer->arguments);

	if (error && sonde_error_code(error) != SONDE_ERROR_FORMAT)
		return error;
	printer->pattern = error_discard(error) ? NULL : pattern;
	/* The kernel's own tabs would be escaped like those in a field. */
	while ((pattern = strchr(pattern, '\t')))
		*pattern = ' ';
	return NULL;
}

void trace_printer_free(struct trace_printer *printer)
{
	vec_free(&printer->arguments);
	arena_free(&printer->arena);
}

struct printing {
	const struct trace_printer *printer;
	struct cursor raw;
	const struct trace_symbols *symbols;
	struct buffer *text;
	size_t start, next_argument;
};

/* One conversion of the pattern. */
struct conversion {
	bool is_left, has_zeros, is_alternate;
	const char *plus;
	int width, precision;
	unsigned int size_bytes;
	char letter;
	/* What follows %p. */
	char letters[8];
};

static bool is_full(const struct printing *printing)
{
	return printing->text->bytes.count - printing->start >= MAX_TEXT_BYTES;
}

static const struct trace_node *next_argument(struct printing *printing)
{
	static const struct trace_node missing;
	const trace_node_vec *arguments = &printing->printer->arguments;

	return printing->next_argument < arguments->count
		       ? arguments->items[printing->next_argument++]
		       : &missing;
}

static struct trace_value evaluate(struct printing *printing, const struct trace_node *node)
{
	return trace_evaluate(node, &printing->raw);
}

/* At most @limit of them. */
static struct cursor bytes_of(const struct printing *printing, struct trace_value value,
			      uint64_t limit)
{
	struct cursor bytes = cursor_over(value.bytes.bytes, MIN(value.bytes.length, limit));

	bytes.swap = printing->raw.swap;
	return bytes;
}

static void append_terminated(struct buffer *text, struct slice bytes)
{
	if (bytes.length)
		buffer_append(text, bytes.bytes, strnlen(bytes.bytes, bytes.length));
}

static void print_flags(struct printing *printing, const struct trace_node *node, uint64_t bits)
{
	struct slice separator = evaluate(printing, node->operands[1]).bytes, before = { 0 };

	for (size_t i = 0; i < node->name_count && bits && !is_full(printing); i++) {
		uint64_t mask = node->names[i].number;

		if (!mask || (bits & mask) != mask)
			continue;
		append_terminated(printing->text, before);
		buffer_append_string(printing->text, node->names[i].text);
		before = separator;
		bits &= ~mask;
	}
	if (!bits)
		return;
	append_terminated(printing->text, before);
	buffer_printf(printing->text, "0x%" PRIx64, bits);
}

static void print_symbolic(const struct trace_node *node, uint64_t number, struct buffer *text)
{
	for (size_t i = 0; i < node->name_count; i++) {
		if (node->names[i].number == number) {
			buffer_append_string(text, node->names[i].text);
			return;
		}
	}
	buffer_printf(text, "0x%" PRIx64, number);
}

static void print_array(struct printing *printing, struct trace_value array, uint64_t count,
			const char *separator)
{
	struct trace_value element;

	for (size_t i = 0;
	     i < count && (element = trace_element(array, i, printing->raw.swap)).kind; i++)
		buffer_printf(printing->text, "%s%" PRIu64, i ? separator : "", element.number);
}

/* In groups of 32 bits, the highest first. */
static void print_bitmask(struct printing *printing, const struct trace_field *field)
{
	struct trace_value mask = { VALUE_BYTES, printing->printer->format.long_bytes,
				    .bytes = trace_field_bytes(field, &printing->raw) };
	size_t groups_per_long = mask.size_bytes / sizeof(uint32_t);

	for (size_t group = mask.bytes.length / sizeof(uint32_t); group--;) {
		uint64_t word =
			trace_element(mask, group / groups_per_long, printing->raw.swap).number;

		buffer_printf(printing->text, "%08" PRIx32 "%s",
			      (uint32_t)(word >> 32 * (group % groups_per_long)), group ? "," : "");
	}
}

static void print_by_helper(struct printing *printing, const struct trace_node *node)
{
	struct trace_value value = evaluate(printing, node->operands[0]);

	if (value.kind != (node->operation <= NODE_PRINT_SYMBOLIC ? VALUE_NUMBER : VALUE_BYTES)) {
		buffer_append_string(printing->text, UNKNOWN_TEXT);
	} else if (node->operation == NODE_PRINT_FLAGS) {
		print_flags(printing, node, value.number);
	} else if (node->operation == NODE_PRINT_SYMBOLIC) {
		print_symbolic(node, value.number, printing->text);
	} else if (node->operation == NODE_PRINT_ARRAY) {
		value.size_bytes = evaluate(printing, node->operands[2]).number;
		print_array(printing, value, evaluate(printing, node->operands[1]).number, " ");
	} else {
		trace_print_hex(
			bytes_of(printing, value, evaluate(printing, node->operands[1]).number),
			node->operation == NODE_PRINT_HEX ? " " : "", printing->text);
	}
}

static void print_string(struct printing *printing, const struct trace_node *node)
{
	struct trace_value value;

	while (node->operation == NODE_CAST ||
	       (node->operation == NODE_CHOICE &&
		(value = evaluate(printing, node->operands[0])).kind))
		node = node->operands[node->operation == NODE_CAST                ? 0
				      : value.kind == VALUE_BYTES || value.number ? 1
										  : 2];
	if (node->operation == NODE_PRINT_BITMASK) {
		print_bitmask(printing, node->field);
		return;
	}
	if (node->operation >= NODE_PRINT_FLAGS) {
		print_by_helper(printing, node);
		return;
	}
	value = evaluate(printing, node);
	if (value.kind == VALUE_UNKNOWN)
		buffer_append_string(printing->text, UNKNOWN_TEXT);
	else if (value.kind == VALUE_BYTES ||
		 trace_format_string(&printing->printer->format, value.number, &value.bytes))
		append_terminated(printing->text, value.bytes);
	else
		buffer_printf(printing->text, "%" PRIx64, value.number);
}

static void print_pointer(struct printing *printing, const struct conversion *conversion,
			  struct trace_value value)
{
	const struct trace_symbols *symbols = printing->symbols;
	char style = *conversion->letters;
	bool is_code = style && strchr("sSfFB", style);
	uint64_t offset = 0;

	if (value.kind == VALUE_BYTES) {
		struct cursor bytes = bytes_of(
			printing, value, style == 'h' ? (uint64_t)conversion->width : UINT64_MAX);

		if (!trace_print_pointed(conversion->letters, bytes, printing->text))
			trace_print_hex(bytes, "", printing->text);
		return;
	}

	uint64_t address =
		trace_number(value.number, printing->printer->format.long_bytes, false).number;
	const char *name = is_code ? symbols->find(symbols->context, address, &offset) : NULL;

	if (name && isupper((unsigned char)style))
		buffer_printf(printing->text, "%s+0x%" PRIx64, name, offset);
	else if (name)
		buffer_append_string(printing->text, name);
	else if (address || is_code)
		buffer_printf(printing->text, "0x%" PRIx64, address);
	else
		buffer_append_string(printing->text, "(nil)");
}

static void print_integer(const struct conversion *conversion, uint64_t number, struct buffer *text)
{
	char letter = conversion->letter;
	bool is_signed = letter == 'd' || letter == 'i';
	const char *prefix = is_signed ? conversion->plus : "";
	int digits = conversion->precision;

	number = trace_number(number, conversion->size_bytes, is_signed).number;
	if (is_signed && (int64_t)number < 0) {
		prefix = "-";
		number = -number;
	} else if (conversion->is_alternate && number) {
		prefix = letter == 'x' ? "0x" : letter == 'X' ? "0X" : letter == 'o' ? "0" : prefix;
	}
	if (digits == NO_PRECISION && conversion->has_zeros && !conversion->is_left)
		digits = MAX(conversion->width - (int)strlen(prefix), 1);
	buffer_printf(text,
		      letter == 'x'   ? "%s%.*" PRIx64
		      : letter == 'X' ? "%s%.*" PRIX64
		      : letter == 'o' ? "%s%.*" PRIo64
				      : "%s%.*" PRIu64,
		      prefix, digits, number);
}

/* A negative one is returned as it is. */
static int parse_amount(struct printing *printing, const char **pattern)
{
	int64_t amount = 0;

	if (**pattern == '*') {
		++*pattern;
		amount = (int32_t)evaluate(printing, next_argument(printing)).number;
	}
	for (; isdigit((unsigned char)**pattern); ++*pattern)
		amount = MIN(MAX(amount, 0) * 10 + (**pattern - '0'), MAX_TEXT_BYTES);
	return MIN(MAX(amount, -MAX_TEXT_BYTES), MAX_TEXT_BYTES);
}

static void parse_size(const struct printing *printing, const char **pattern,
		       struct conversion *conversion)
{
	conversion->size_bytes = sizeof(int);
	for (char previous = 0; **pattern && strchr("hlLzZtj", **pattern); previous = *(*pattern)++)
		if (**pattern == 'h')
			conversion->size_bytes = previous ? 1 : 2;
		else if (previous || **pattern == 'L' || **pattern == 'j')
			conversion->size_bytes = 8;
		else
			conversion->size_bytes = printing->printer->format.long_bytes;
}

static struct conversion parse_conversion(struct printing *printing, const char **pattern)
{
	struct conversion conversion = { .plus = "", .precision = NO_PRECISION };

	for (; **pattern && strchr("-0#+ ", **pattern); ++*pattern) {
		conversion.is_left |= **pattern == '-';
		conversion.has_zeros |= **pattern == '0';
		conversion.is_alternate |= **pattern == '#';
		if (**pattern == '+' || **pattern == ' ')
			conversion.plus = **pattern == '+' ? "+" : " ";
	}
	conversion.width = parse_amount(printing, pattern);
	conversion.is_left |= conversion.width < 0;
	conversion.width = MIN(abs(conversion.width), MAX_WIDTH);
	if (**pattern == '.') {
		++*pattern;

		int precision = parse_amount(printing, pattern);

		conversion.precision = MAX(precision, NO_PRECISION);
	}
	parse_size(printing, pattern, &conversion);
	conversion.letter = **pattern;
	*pattern += !!**pattern;
	for (size_t i = 0; conversion.letter == 'p' && isalnum((unsigned char)**pattern);
	     ++*pattern)
		if (i + 1 < sizeof(conversion.letters))
			conversion.letters[i++] = **pattern;
	return conversion;
}

/* What was appended since @start is cut and padded. */
static void fit(struct buffer *text, size_t start, const struct conversion *conversion)
{
	size_t length = text->bytes.count - start;

	if (conversion->letter == 's' && length > (size_t)conversion->precision) {
		length = conversion->precision;
		text->bytes.count = start + length;
	}
	if (length >= (size_t)conversion->width || *conversion->letters == 'h')
		return;

	size_t padding = conversion->width - length;

	buffer_printf(text, "%*s", (int)padding, "");
	if (conversion->is_left || text->failed)
		return;
	memmove(text->bytes.items + start + padding, text->bytes.items + start, length);
	memset(text->bytes.items + start, ' ', padding);
}

static void print_conversion(struct printing *printing, const struct conversion *conversion)
{
	const struct trace_node *node = next_argument(printing);
	struct buffer *text = printing->text;
	size_t start = text->bytes.count;
	struct trace_value value = evaluate(printing, node);

	if (conversion->letter == 's')
		print_string(printing, node);
	else if (conversion->letter == 'p' && value.kind)
		print_pointer(printing, conversion, value);
	else if (value.kind != VALUE_NUMBER || !strchr("diuxXoc", conversion->letter))
		buffer_append_string(text, UNKNOWN_TEXT);
	else if (conversion->letter == 'c')
		append_terminated(text, (struct slice){ &(char){ (char)value.number }, 1 });
	else
		print_integer(conversion, value.number, text);
	fit(text, start, conversion);
}

static void print_pattern(struct printing *printing)
{
	for (const char *pattern = printing->printer->pattern; *pattern && !is_full(printing);) {
		size_t length = strcspn(pattern, "%");

		buffer_append(printing->text, pattern, length);
		pattern += length;
		if (!*pattern)
			break;
		pattern++;

		struct conversion conversion = parse_conversion(printing, &pattern);

		if (conversion.letter == '%')
			buffer_append_string(printing->text, "%");
		else if (conversion.letter)
			print_conversion(printing, &conversion);
	}
}

static void print_fields(struct printing *printing, struct cursor raw)
{
	struct buffer *text = printing->text;
	struct trace_field field;

	for (struct slice rest = printing->printer->format.text;
	     !is_full(printing) && trace_format_next_field(&rest, &field);) {
		if (text_starts_with(field.name, "common_"))
			continue;
		printing->raw = raw;

		struct trace_value value = trace_field_value(&field, &printing->raw);

		buffer_printf(text, "%s%s=", text->bytes.count > printing->start ? " " : "",
			      field.name);
		if (printing->raw.failed)
			buffer_append_string(text, UNKNOWN_TEXT);
		else if (field.type == TRACE_TEXT)
			append_terminated(text, value.bytes);
		else if (value.kind == VALUE_BYTES)
			print_array(printing, value, UINT64_MAX, ",");
		else if (value.is_signed)
			buffer_printf(text, "%" PRId64, (int64_t)value.number);
		else
			buffer_printf(text, field.type == TRACE_POINTER ? "0x%" PRIx64 : "%" PRIu64,
				      value.number);
	}
}

static void cut_text(struct buffer *text, size_t size_bytes)
{
	text->bytes.count = size_bytes;
	if (size_bytes)
		text->bytes.items[size_bytes] = '\0';
}

void trace_printer_print(const struct trace_printer *printer, struct cursor raw,
			 const struct trace_symbols *symbols, struct buffer *text)
{
	struct printing printing = { printer, raw, symbols, text, text->bytes.count };

	if (printer->pattern)
		print_pattern(&printing);
	/* In a payload that is cut short, a missing field must not pass for 0. */
	if (!printer->pattern || printing.raw.failed) {
		text->bytes.count = printing.start;
		print_fields(&printing, raw);
	}

	size_t end = text->bytes.count;

	cut_text(text, end - (end > printing.start && text->bytes.items[end - 1] == '\n'));
}
