#include "event/syntax.h"

#include <ctype.h>
#include <strings.h>

#include "base/words.h"
#include "event/modifiers.h"
#include "event/probe.h"

static char *copy_trimmed(struct arena *arena, const char *start, const char *end)
{
	char *copy = arena_strndup(arena, start, end - start);

	return copy ? words_trim(copy) : NULL;
}

/* The first of @stops outside single quotes, or the end of @text. */
static const char *find_unquoted(const char *text, const char *stops)
{
	for (bool quoted = false; *text && (quoted || !strchr(stops, *text)); text++)
		quoted ^= *text == '\'';
	return text;
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || value[0] != '\'' || value[length - 1] != '\'')
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

struct sonde_error *syntax_split_terms(char *text, struct arena *arena, const struct term **terms,
				       size_t *count)
{
	CLEANUP(vec_free) VEC(struct term) found = { 0 };

	while (*text) {
		char *value = text;

		text += find_unquoted(text, ",") - text;
		if (*text)
			*text++ = '\0';

		const char *key = words_next(&value, "=");
		if (*key || value)
			TRY(vec_push(&found, (struct term){ key, value ? unquote(words_trim(value))
								       : NULL }));
	}
	*count = found.count;
	if (!found.count)
		return NULL;
	*terms = arena_copy(arena, found.items, found.count * sizeof(*found.items));
	return *terms ? NULL : error_no_memory();
}

/* A probe's path has slashes, and its arguments have commas. */
static const char *find_probe_end(const char *name)
{
	const char *end = strchr(name, ':') + 1;
	size_t depth = 0;

	if (probe_kind_of(name) >= EVENT_UPROBE)
		end += strcspn(end, ":\n");
	for (; *end && *end != '\n' && (depth || !strchr("/,{}", *end)); end++)
		depth += (*end == '(') - (*end == ')' && depth);
	return end;
}

static const char *find_name_end(const char *name)
{
	if (probe_kind_of(name))
		return find_probe_end(name);

	const char *end = name + strcspn(name, "/,{}\n");

	/* The slash of mem:ADDRESS/LENGTH opens no terms. */
	if (strncasecmp(name, "mem:", 4) == 0 && *end == '/' && isdigit((unsigned char)end[1]))
		end += 1 + strcspn(end + 1, "/,{}\n");
	return end;
}

static struct sonde_error *take_modifiers(const char **text, struct arena *arena,
					  const char **modifiers)
{
	const char *start = *text + strspn(*text, " \t");

	start += *start == ':';
	*text = start + strcspn(start, ",{}\n");
	*modifiers = copy_trimmed(arena, start, *text);
	return *modifiers ? NULL : error_no_memory();
}

static struct sonde_error *take_terms(const char **text, struct arena *arena,
				      struct event_syntax *event)
{
	const char *end = find_unquoted(*text + 1, "/");
	char *terms = copy_trimmed(arena, *text + 1, end);

	if (!terms)
		return error_no_memory();
	if (!*end)
		return error_new(SONDE_ERROR_USAGE, "the terms of '%s' lack their closing /",
				 event->name);
	event->has_slashes = true;
	TRY(syntax_split_terms(terms, arena, &event->terms, &event->term_count));
	*text = end + 1;
	return take_modifiers(text, arena, &event->modifiers);
}

/* The function in kprobe:keep and uprobe:app:cache::Keep only looks like modifiers. */
static bool ends_probe_name(const char *name, const char *colon)
{
	static const size_t own_colons[EVENT_PROBE_KINDS] = { 0, 1, 1, 2, 3 };
	size_t count = 0;

	for (const char *at = name; at < colon; at++)
		count += *at == ':';
	return colon[-1] == ')' || (colon[-1] != ':' && count >= own_colons[probe_kind_of(name)]);
}

/* Colons also divide names, so the last part holds modifiers only if it looks like them. */
static const char *cut_modifiers(char *name)
{
	char *colon = strrchr(name, ':');

	if (!colon || (probe_kind_of(name) && !ends_probe_name(name, colon)) ||
	    !modifiers_are_known(words_trim(colon + 1)))
		return "";
	*colon = '\0';
	words_trim(name);
	return words_trim(colon + 1);
}

static struct sonde_error *take_event(const char **text, struct arena *arena,
				      struct group_syntax *group)
{
	const char *start = *text;

	*text = find_name_end(start);

	char *name = copy_trimmed(arena, start, *text);
	struct event_syntax event = { .name = name };
	if (!name)
		return error_no_memory();
	if (!*name)
		return error_new(SONDE_ERROR_USAGE, "an event's name is missing before '%s'",
				 start);
	if (**text == '/')
		TRY(take_terms(text, arena, &event));
	else
		event.modifiers = cut_modifiers(name);
	event.text = copy_trimmed(arena, start, *text);
	return event.text ? vec_push(&group->members, event) : error_no_memory();
}

static struct sonde_error *take_braces(const char **text, struct arena *arena,
				       struct group_syntax *group)
{
	for (++*text; *(*text = syntax_skip_gap(*text)) != '}';) {
		if (!**text)
			return error_new(SONDE_ERROR_USAGE, "a group lacks its closing }");
		if (**text == '{')
			return error_new(SONDE_ERROR_USAGE, "a group cannot hold another group");
		TRY(take_event(text, arena, group));
	}
	if (!group->members.count)
		return error_new(SONDE_ERROR_USAGE, "a group is empty");
	++*text;
	return take_modifiers(text, arena, &group->modifiers);
}

struct sonde_error *syntax_next_group(const char **text, struct arena *arena,
				      struct group_syntax *group)
{
	const char *name_end = find_name_end(*text);

	group->members.count = 0;
	group->modifiers = "";
	group->has_braces = *name_end == '{';
	/* perf lets a group have a name, which nothing here needs. */
	if (group->has_braces) {
		*text = name_end;
		TRY(take_braces(text, arena, group));
	} else {
		TRY(take_event(text, arena, group));
	}
	if (!strchr(",\n", **text))
		return error_new(SONDE_ERROR_USAGE, "a comma or the end should come before '%s'",
				 *text);
	*text = syntax_skip_gap(*text);
	return NULL;
}
