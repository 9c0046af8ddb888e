#include "base/words.h"

#include <ctype.h>
#include <string.h>

#include "base/parse.h"

char *words_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text;
}

char *words_next(char **rest, const char *separators)
{
	char *word = strsep(rest, separators);

	return word ? words_trim(word) : NULL;
}

bool words_parse_range(char *text, uint64_t *first, uint64_t *last)
{
	const char *start = strsep(&text, "-");

	return parse_u64(start, first) && parse_u64(text ? text : start, last) && *first <= *last;
}
