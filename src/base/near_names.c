#include "base/near_names.h"

#include <ctype.h>

#include "base/compare.h"
#include "base/text.h"

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* Copies as much of the next word as fits, and moves @rest past it. Returns the copy's length. */
static size_t next_word(const char **rest, char word[NEAR_WORD_BYTES])
{
	size_t length = 0;

	while (**rest && !is_in_word(**rest))
		*rest += **rest == '\\' && (*rest)[1] ? 2 : 1;
	for (; is_in_word(**rest); ++*rest)
		if (length + 1 < NEAR_WORD_BYTES)
			word[length++] = **rest;
	word[length] = '\0';
	return length;
}

struct near_names near_names_start(const char *wanted)
{
	struct near_names near = { 0 };
	char word[NEAR_WORD_BYTES];

	for (size_t length; (length = next_word(&wanted, word));)
		if (length >= strlen(near.word))
			memcpy(near.word, word, length + 1);
	return near;
}

/* To the nearest of the words in @name, or SIZE_MAX if none is near. */
static size_t distance_to(const char *wanted, const char *name)
{
	size_t wanted_length = strlen(wanted), limit = (wanted_length + 2) / 3, nearest = SIZE_MAX;
	char word[NEAR_WORD_BYTES];

	for (size_t length; wanted_length && (length = next_word(&name, word));) {
		if (strcasestr(word, wanted))
			nearest = MIN(nearest, length == wanted_length ? 0 : limit);
		else if (MAX(length, wanted_length) - MIN(length, wanted_length) <= limit)
			nearest = MIN(nearest, text_distance(word, wanted));
	}
	return nearest <= limit ? nearest : SIZE_MAX;
}

static int compare_names(const struct near_name *a, const struct near_name *b)
{
	int order = COMPARE(a->distance, b->distance);

	if (!order)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return order ?: strcmp(a->name, b->name);
}

void near_names_offer(struct near_names *near, const char *name)
{
	struct near_name offered = { name, distance_to(near->word, name) };
	size_t place = 0;

	if (offered.distance == SIZE_MAX)
		return;
	while (place < near->count && compare_names(&near->items[place], &offered) < 0)
		place++;
	if (place == NEAR_NAME_COUNT ||
	    (place < near->count && compare_names(&near->items[place], &offered) == 0))
		return;
	near->count = MIN(near->count + 1, (size_t)NEAR_NAME_COUNT);
	for (size_t i = near->count - 1; i > place; i--)
		near->items[i] = near->items[i - 1];
	near->items[place] = offered;
}

void near_names_append(const struct near_names *near, struct buffer *text)
{
	for (size_t i = 0; i < near->count; i++) {
		bool is_last = i + 1 == near->count;
		const char *joint = is_last ? " or" : ",";

		buffer_printf(text, "%s '%s'%s", i ? joint : "; did you mean", near->items[i].name,
			      is_last ? "?" : "");
	}
}
