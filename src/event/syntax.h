/* The grammar of event lists, apart from what any name means. */
#pragma once

#include "event/event.h"

/* One entry between the slashes of pmu/.../. */
struct term {
	const char *key;
	/* Null if there is no "=". */
	const char *value;
};

/* Parts of one event: NAME[/TERMS/][:MODIFIERS]. */
struct event_syntax {
	/* All of it, as typed. */
	const char *text;
	/* May hold colons and a breakpoint's length: "sched:sched_switch", "mem:0x10/4:w". */
	const char *name;
	bool has_slashes;
	const struct term *terms;
	size_t term_count;
	const char *modifiers;
};

/* {EVENTS}[:MODIFIERS], or one event on its own. */
struct group_syntax {
	VEC(struct event_syntax) members;
	bool has_braces;
	const char *modifiers;
};

/* Takes the next group off @text, with the comma after it. Its strings go to @arena. */
MUST_CHECK struct sonde_error *syntax_next_group(const char **text, struct arena *arena,
						 struct group_syntax *group);

/* Takes apart "event=0x3c,edge", in place. */
MUST_CHECK struct sonde_error *syntax_split_terms(char *text, struct arena *arena,
						  const struct term **terms, size_t *count);

/* Steps over the white space and the spare commas that lie between events. */
static inline const char *syntax_skip_gap(const char *text)
{
	return text + strspn(text, ", \t\r\n");
}
