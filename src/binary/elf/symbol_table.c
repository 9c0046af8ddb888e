#include "binary/elf/symbol_table.h"

enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
};

#define NO_SYMBOL UINT32_MAX

static uint64_t end_of(const struct symbol *symbol)
{
	return symbol->start + MIN(symbol->size_bytes, UINT64_MAX - symbol->start);
}

static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, int shift)
{
	uint32_t places[DIGIT_VALUES] = { 0 };
	uint32_t total = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i].start >> shift & (DIGIT_VALUES - 1)]++;
	for (size_t digit = 0; digit < DIGIT_VALUES; digit++) {
		uint32_t these = places[digit];

		places[digit] = total;
		total += these;
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].start >> shift & (DIGIT_VALUES - 1)]++] = from[i];
}

/* A radix sort over the bits that differ: three passes for any usual program. */
static struct sonde_error *sort_by_start(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	uint64_t differing = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		differing |= symbols[i].start ^ symbols[0].start;
		sorted &= symbols[i - 1].start <= symbols[i].start;
	}
	if (sorted)
		return NULL;

	struct symbol *spare = reallocarray(NULL, count, sizeof(*spare));

	if (!spare)
		return error_no_memory();
	for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct symbol *from = symbols;

		if (!(differing >> shift & (DIGIT_VALUES - 1)))
			continue;
		sort_by_digit(from, spare, count, shift);
		symbols = spare;
		spare = from;
	}
	free(spare);
	table->symbols.items = symbols;
	table->symbols.capacity = count;
	return NULL;
}

static enum symbol_standing standing_of(const struct symbol *symbol, size_t name_length)
{
	const char *version = symbol->name + name_length;

	if (symbol->standing <= STANDING_WEAK && version[0] == '@' && version[1] != '@')
		return STANDING_OLD_VERSION;
	return symbol->standing;
}

/*
 * The alias that a programmer would have written: "write", though it is weak, and not "__write".
 * The order of the table plays no part, so that a stripped and a full build agree.
 */
bool symbol_is_better_alias(const struct symbol *a, const struct symbol *b)
{
	size_t a_length = symbol_name_length(a->name), b_length = symbol_name_length(b->name);
	enum symbol_standing a_standing = standing_of(a, a_length);
	enum symbol_standing b_standing = standing_of(b, b_length);
	int order = COMPARE(MAX(a_standing, STANDING_WEAK), MAX(b_standing, STANDING_WEAK));

	order = order ?: COMPARE(b->flags & SYMBOL_PLT, a->flags & SYMBOL_PLT);
	order = order ?: COMPARE(a->flags & SYMBOL_DATA, b->flags & SYMBOL_DATA);
	order = order ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ?: COMPARE(a_standing, b_standing);
	order = order ?: COMPARE(a_length, b_length);
	return (order ?: strcmp(a->name, b->name)) < 0;
}

/* Puts the best of the aliases at @first in front, and returns the index past them. */
static size_t choose_alias(struct symbol_table *table, size_t first)
{
	struct symbol *symbols = table->symbols.items;
	size_t past = first + 1;

	for (; past < table->symbols.count && symbols[past].start == symbols[first].start; past++) {
		if (symbol_is_better_alias(&symbols[past], &symbols[first])) {
			struct symbol better = symbols[past];

			symbols[past] = symbols[first];
			symbols[first] = better;
		}
	}
	return past;
}

static struct sonde_error *start_piece(struct symbol_table *table, uint64_t start, uint32_t symbol)
{
	if (table->piece_starts.count && *vec_last(&table->piece_starts) == start) {
		*vec_last(&table->piece_symbols) = symbol;
		return NULL;
	}
	TRY(vec_push(&table->piece_starts, start));
	return vec_push(&table->piece_symbols, symbol);
}

/* Ends those of the @open symbols that do not pass @address, going back to what encloses each. */
static struct sonde_error *close_symbols(struct symbol_table *table, u32_vec *open,
					 uint64_t address)
{
	const struct symbol *symbols = table->symbols.items;

	while (open->count && end_of(&symbols[*vec_last(open)]) <= address) {
		uint64_t end = end_of(&symbols[*vec_last(open)]);

		while (open->count && end_of(&symbols[*vec_last(open)]) <= end)
			open->count--;
		TRY(start_piece(table, end, open->count ? *vec_last(open) : NO_SYMBOL));
	}
	return NULL;
}

struct sonde_error *symbol_table_seal(struct symbol_table *table)
{
	CLEANUP(vec_free) u32_vec open = { 0 };
	size_t count = table->symbols.count;

	if (count >= NO_SYMBOL)
		return error_new(SONDE_ERROR_LIMIT, "more than 2^32 symbols");
	TRY(sort_by_start(table));
	TRY(vec_reserve(&table->piece_starts, 2 * count));
	TRY(vec_reserve(&table->piece_symbols, 2 * count));

	struct symbol *symbols = table->symbols.items;

	for (size_t first = 0, past; first < count; first = past) {
		struct symbol *shown = &symbols[first];

		past = choose_alias(table, first);
		TRY(close_symbols(table, &open, shown->start));
		if (shown->standing == STANDING_LABEL) {
			if (open.count)
				continue;
			if (past < count)
				shown->size_bytes =
					MIN(shown->size_bytes, symbols[past].start - shown->start);
		}
		/* An alias that reaches further names the rest. */
		for (size_t i = first + 1; i < past; i++)
			if (symbols[i].size_bytes > shown->size_bytes &&
			    symbols[i].standing != STANDING_LABEL)
				TRY(vec_push(&open, i));
		TRY(vec_push(&open, first));
		TRY(start_piece(table, shown->start, first));
	}
	return close_symbols(table, &open, UINT64_MAX);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	size_t past = PARTITION_POINT(i, table->piece_symbols.count,
				      table->piece_starts.items[i] <= address);

	if (!past || table->piece_symbols.items[past - 1] == NO_SYMBOL)
		return NULL;
	return &table->symbols.items[table->piece_symbols.items[past - 1]];
}

void symbol_table_narrow(const struct symbol_table *table, struct gap *gap)
{
	const u64_vec *starts = &table->piece_starts;
	size_t past = PARTITION_POINT(i, starts->count, starts->items[i] <= gap->address);

	if (past)
		gap_stop_at(gap, starts->items[past - 1]);
	if (past < starts->count)
		gap_stop_at(gap, starts->items[past]);
}

size_t symbol_table_count_aliases(const struct symbol_table *table, const struct symbol *symbol)
{
	const struct symbol *past = symbol, *last = vec_last(&table->symbols);

	while (past <= last && past->start == symbol->start)
		past++;
	return past - symbol;
}

bool symbol_is_called(const struct symbol *symbol, const char *name, struct buffer *scratch)
{
	/* "(anonymous namespace)::f" and "operator()" have brackets but no parameters. */
	enum demangle_style fullest = strchr(name, '(') ? DEMANGLE_SIGNATURE : DEMANGLE_NAME;

	if (strcmp(symbol->name, name) == 0)
		return true;
	for (enum demangle_style style = DEMANGLE_NAME; style <= fullest; style++) {
		buffer_clear(scratch);
		symbol_demangle(symbol, style, scratch);
		if (strcmp(buffer_string(scratch), name) == 0)
			return true;
	}
	return false;
}

struct sonde_error *symbol_table_list(const struct symbol_table *table, const char *name,
				      symbol_vec *functions)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };
	const struct symbol *listed = NULL;

	vec_for_each (alias, &table->symbols) {
		if (alias->flags & SYMBOL_DATA ||
		    (name && !symbol_is_called(alias, name, &scratch)))
			continue;

		/* An ifunc's code has a plain name too, but is not what was asked for. */
		const struct symbol *shown = name && alias->standing == STANDING_RESOLVER
						     ? alias
						     : symbol_table_find(table, alias->start);

		if (shown && shown->start == alias->start &&
		    (!listed || listed->start != shown->start)) {
			TRY(vec_push(functions, shown));
			listed = shown;
		}
	}
	return buffer_check(&scratch);
}

void symbol_table_free(struct symbol_table *table)
{
	vec_free(&table->symbols);
	vec_free(&table->piece_starts);
	vec_free(&table->piece_symbols);
	arena_free(&table->arena);
}
