#include "views/profile/similar_names.h"

#include <ctype.h>

enum {
	MAX_SUGGESTIONS = 5
};

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool has_word(const char *name, const char *word)
{
	for (const char *found = name; *word && (found = strstr(found, word)); found++)
		if ((found == name || !is_in_word(found[-1])) && !is_in_word(found[strlen(word)]))
			return true;
	return false;
}

void similar_names_append(struct buffer *text, const struct profile *profile, const char *word)
{
	const char *listed[MAX_SUGGESTIONS];
	size_t count = 0;

	vec_for_each (function, &profile->functions) {
		bool is_new = count < MAX_SUGGESTIONS && has_word(function->name, word) &&
			      strcmp(function->name, word) != 0;

		for (size_t i = 0; is_new && i < count; i++)
			is_new = strcmp(listed[i], function->name) != 0;
		if (!is_new)
			continue;
		listed[count++] = function->name;
		buffer_printf(text, "\ndid you mean '%s'?", function->name);
	}
}
