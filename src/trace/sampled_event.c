#include "trace/sampled_event.h"

#include "perfdata/wall_clock.h"

static bool is_among(char character, const char *set)
{
	return character && strchr(set, character);
}

static struct slice without_modifiers(struct slice name)
{
	size_t length = name.length;

	while (length && is_among(name.bytes[length - 1], "ukhIGHpPSDWeb"))
		length--;
	if (length > 1 && name.bytes[length - 1] == ':')
		name.length = length - 1;
	else if (length > 1 && name.bytes[length - 1] == '/')
		name.length = length;
	return name;
}

struct slice sampled_event_name(struct slice printed)
{
	struct slice name = without_modifiers(printed);
	const char *slash = memchr(name.bytes, '/', name.length), *end = name.bytes + name.length;

	if (!slash || slash == name.bytes)
		return name;

	struct slice head = { name.bytes, slash - name.bytes }, term = { slash + 1 };
	while (term.bytes + term.length < end && !is_among(term.bytes[term.length], "=,/:"))
		term.length++;

	bool has_value = term.bytes + term.length < end && term.bytes[term.length] == '=';
	if (term.length && !has_value)
		return term;
	/* Only its terms tell one raw event from another. */
	if (equal_slice(term, slice_of("event")) || equal_slice(term, slice_of("config")))
		return name;
	return head;
}

enum event_pace sampled_event_pace(struct slice name)
{
	static const struct {
		const char *name;
		enum event_pace pace;
	} known[] = {
		{ "cpu-clock", PACE_CLOCK },
		{ "task-clock", PACE_CLOCK },
		{ "cycles", PACE_CYCLES },
		{ "cpu-cycles", PACE_CYCLES },
		{ "cpu_cycles", PACE_CYCLES },
		{ "ref-cycles", PACE_CYCLES },
		{ WALL_CLOCK_EVENT, PACE_WALL_CLOCK },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (equal_slice(name, slice_of(known[i].name)))
			return known[i].pace;
	return PACE_IRREGULAR;
}
