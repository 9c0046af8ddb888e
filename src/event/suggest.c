#include "event/suggest.h"

#include "base/buffer.h"
#include "base/text.h"

void suggest_consider(struct suggestions *nearest, const char *name)
{
	size_t length = strlen(nearest->typed), tolerance = MIN(1 + length / 4, 5);
	size_t distance = text_distance(nearest->typed, name);

	/* A part of a name, such as "sched_switch", ranks after every slip of the finger. */
	if (distance > tolerance && (length < 4 || !strcasestr(name, nearest->typed)))
		return;
	for (size_t i = 0; i < MAX_SUGGESTIONS && name; i++) {
		if (nearest->names[i] && strcmp(nearest->names[i], name) == 0)
			return;
		if (nearest->names[i] && nearest->distances[i] <= distance)
			continue;

		struct suggestions before = *nearest;
		nearest->names[i] = name;
		nearest->distances[i] = distance;
		name = before.names[i];
		distance = before.distances[i];
	}
}

struct sonde_error *suggest_error(const struct suggestions *nearest, const char *kind)
{
	CLEANUP(buffer_free) struct buffer question = { 0 };

	for (size_t i = 0; i < MAX_SUGGESTIONS && nearest->names[i]; i++) {
		bool is_last = i + 1 == MAX_SUGGESTIONS || !nearest->names[i + 1];
		const char *lead = is_last ? " or " : ", ";

		buffer_printf(&question, "%s%s%s", i ? lead : "; did you mean ", nearest->names[i],
			      is_last ? "?" : "");
	}
	return error_new(SONDE_ERROR_USAGE, "unknown %s '%s'%s", kind, nearest->typed,
			 buffer_string(&question));
}
