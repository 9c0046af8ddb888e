#include "binary/elf/overloads.h"

#include "base/hash.h"
#include "base/text.h"

enum {
	FEWEST_GROUPS = 1024,
	/* Names lie in another order than their symbols. */
	PREFETCH_SYMBOLS = 12,
};

struct overload_candidate {
	const char *mangled;
	/* Of the demangled name, without and with parameters. 0 until needed. */
	uint64_t name_hash, signature_hash;
	uint32_t stem;
	/* As in overloads.groups. */
	uint32_t next;
	/* Known only for those that were asked about. */
	bool has_overload;
};

static bool is_between(char character, char first, char last)
{
	return character >= first && character <= last;
}

static const char *skip_past(const char *text, char character)
{
	const char *found = strchr(text, character);

	return found ? found + 1 : NULL;
}

static bool is_qualifier(char character)
{
	return character == 'r' || character == 'V' || character == 'K' || character == 'R' ||
	       character == 'O';
}

/* Past a length and that many characters, a substitution, or a plain template argument. */
static const char *skip_component(const char *next, const char *end, bool in_arguments)
{
	size_t length = 0;

	if (is_between(*next, '0', '9')) {
		while (is_between(*next, '0', '9'))
			length = 10 * length + (*next++ - '0');
		return length <= (size_t)(end - next) ? next + length : NULL;
	}
	if (*next == 'S')
		return is_between(next[1], 'a', 'z') ? next + 2 : skip_past(next, '_');
	if (!in_arguments)
		return NULL;
	if (*next == 'L')
		return is_between(next[1], 'a', 'z') ? skip_past(next, 'E') : NULL;
	return is_between(*next, 'a', 'z') || is_qualifier(*next) || *next == 'P' || *next == 'M'
		       ? next + 1
		       : NULL;
}

/* Components are short and many, so a call to hash_bytes() for each would dominate. */
static uint64_t hash_component(uint64_t hash, const char *start, size_t length)
{
	uint64_t first, last;

	if (length < sizeof(first)) {
		for (first = 0; length--;)
			first = first << 8 | (unsigned char)*start++;
		return hash_combine(hash, first);
	}
	memcpy(&last, start + length - sizeof(last), sizeof(last));
	for (size_t i = 0; i + sizeof(first) < length; i += sizeof(first)) {
		memcpy(&first, start + i, sizeof(first));
		hash = hash_combine(hash, first);
	}
	return hash_combine(hash, last);
}

/*
 * A hash of the start of a name, by the Itanium ABI's grammar, that is equal for overloads. It must
 * never take in a parameter, so it ends early at anything unusual, such as an operator.
 */
static uint32_t hash_stem(const char *mangled)
{
	const char *next = mangled + strlen("_Z"), *name_end = next + strlen(next);
	uint64_t hash = 0;

	/* A local function counts with the one around it, and a method may be const. */
	while (*next == 'Z' || *next == 'L')
		next++;

	bool is_nested = *next == 'N';

	next += is_nested;
	while (is_nested && is_qualifier(*next))
		next++;

	for (size_t depth = 0;;) {
		/* The mark of a static function. */
		next += !depth && *next == 'L';

		bool opens =
			*next == 'I' || (depth && (*next == 'N' || *next == 'J' || *next == 'F'));
		bool closes = depth && *next == 'E';
		bool is_std = next[0] == 'S' && next[1] == 't';
		const char *end =
			opens || closes ? next + 1 : skip_component(next, name_end, depth);

		if (!end)
			return hash;
		hash = hash_component(hash, next, end - next);
		depth += opens - closes;
		next = end;
		if (!is_nested && !depth && !is_std && *next != 'I')
			return hash;
	}
}

static bool is_cxx_function(const struct symbol *symbol)
{
	return !(symbol->flags & SYMBOL_DATA) && text_starts_with(symbol->name, "_Z");
}

static void join_group(struct overloads *overloads, size_t index)
{
	struct overload_candidate *candidate = &overloads->candidates.items[index];
	uint32_t *group = &overloads->groups.items[candidate->stem % overloads->groups.count];

	candidate->next = *group;
	*group = index + 1;
}

static struct sonde_error *add_candidate(struct overloads *overloads, const char *mangled)
{
	return vec_push(&overloads->candidates,
			(struct overload_candidate){ mangled, .stem = hash_stem(mangled) });
}

struct sonde_error *overloads_index(struct overloads *overloads, const struct symbol_table *table)
{
	TRY(vec_resize(&overloads->groups, MAX(table->symbols.count, FEWEST_GROUPS)));
	TRY(vec_reserve(&overloads->candidates, overloads->groups.count + FEWEST_GROUPS));
	vec_for_each (symbol, &table->symbols) {
		if (vec_last(&table->symbols) - symbol >= PREFETCH_SYMBOLS)
			__builtin_prefetch(symbol[PREFETCH_SYMBOLS].name);
		if (is_cxx_function(symbol))
			TRY(add_candidate(overloads, symbol->name));
	}
	/* In a loop of their own, these look-ups wait for memory side by side. */
	for (size_t i = 0; i < overloads->candidates.count; i++)
		join_group(overloads, i);
	return NULL;
}

/* A function's cold part, its clones and its stub are not overloads of it. */
static uint64_t hash_demangled(struct overloads *overloads, const char *mangled,
			       enum demangle_style style, uint64_t *known)
{
	struct buffer *text = &overloads->scratch;

	if (*known)
		return *known;
	buffer_clear(text);
	demangle(mangled, style, text);

	const char *name = buffer_string(text);
	const char *end = strstr(name, " [clone .") ?: strchrnul(name, '@');

	return *known = hash_bytes(name, end - name);
}

static bool are_overloads(struct overloads *overloads, struct overload_candidate *a,
			  struct overload_candidate *b)
{
	return a->stem == b->stem && !equal_string(a->mangled, b->mangled) &&
	       hash_demangled(overloads, a->mangled, DEMANGLE_NAME, &a->name_hash) ==
		       hash_demangled(overloads, b->mangled, DEMANGLE_NAME, &b->name_hash) &&
	       hash_demangled(overloads, a->mangled, DEMANGLE_OVERLOAD, &a->signature_hash) !=
		       hash_demangled(overloads, b->mangled, DEMANGLE_OVERLOAD, &b->signature_hash);
}

static void mark_overloads(struct overloads *overloads, struct overload_candidate *newest)
{
	struct overload_candidate *other;

	for (uint32_t next = newest->next; next; next = other->next) {
		other = &overloads->candidates.items[next - 1];
		if (are_overloads(overloads, newest, other))
			newest->has_overload = other->has_overload = true;
	}
}

struct sonde_error *overloads_check(struct overloads *overloads, const char *mangled, bool *found)
{
	uint32_t id;

	*found = false;
	if (!overloads->groups.count)
		return NULL;
	TRY(intern_bytes(&overloads->asked, mangled, strlen(mangled), &id));
	TRY(vec_resize(&overloads->asked_candidates, overloads->asked.strings.count));

	uint32_t *place = &overloads->asked_candidates.items[id];

	if (!*place) {
		TRY(add_candidate(overloads, overloads->asked.strings.items[id]));
		*place = overloads->candidates.count;
		join_group(overloads, *place - 1);
		mark_overloads(overloads, vec_last(&overloads->candidates));
	}
	*found = overloads->candidates.items[*place - 1].has_overload;
	return NULL;
}

void overloads_free(struct overloads *overloads)
{
	vec_free(&overloads->candidates);
	vec_free(&overloads->groups);
	intern_table_free(&overloads->asked);
	vec_free(&overloads->asked_candidates);
	buffer_free(&overloads->scratch);
}
