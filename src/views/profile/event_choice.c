#include "views/profile/event_choice.h"

#include <strings.h>

#include "base/buffer.h"
#include "perfdata/siblings.h"

static bool is_worth_showing(const struct profile_event *event)
{
	return !event->is_dummy || event->total.samples;
}

/* @endings are the characters, besides the terminator, that may follow @name. */
static struct sonde_error *find_events(const struct profile *profile, const char *name,
				       const char *endings, u32_vec *events)
{
	size_t length = name ? strlen(name) : 0;

	vec_for_each (event, &profile->events) {
		bool named = !name || (strncasecmp(event->name, name, length) == 0 &&
				       strchr(endings, event->name[length]));

		if (named && is_worth_showing(event))
			TRY(vec_push(events, event - profile->events.items));
	}
	return NULL;
}

static struct sonde_error *no_such_event(const struct profile *profile, const char *name)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	int pmu_length = (int)strcspn(name, "/");

	if (name[pmu_length]) {
		CLEANUP(freep)
		char *common = strndup(name + pmu_length + 1, strcspn(name + pmu_length + 1, "/"));
		CLEANUP(vec_free) u32_vec events = { 0 };

		TRY(common ? find_events(profile, common, ":", &events) : error_no_memory());
		if (events.count && pmu_names_core_type(name))
			return error_new(
				SONDE_ERROR_USAGE,
				"the recording has %s as one event for all core types\nfor one of them, give -e %s --label core_type=%.*s",
				common, common, pmu_length, name);
	}
	vec_for_each (event, &profile->events)
		if (is_worth_showing(event))
			buffer_printf(&names, "%s%s", names.bytes.count ? ", " : "", event->name);
	return error_new(SONDE_ERROR_USAGE, "the recording has no event '%s'\nits events are: %s",
			 name, buffer_string(&names));
}

void event_keep_one(const struct profile *profile, u32_vec *events, struct notes *notes)
{
	size_t with_samples = 0;

	for (size_t i = 0; i < events->count; i++)
		if (profile->events.items[events->items[i]].total.samples && !with_samples++)
			events->items[0] = events->items[i];
	events->count = MIN(events->count, 1);
	if (with_samples > 1)
		notes_inform(notes, "showing %s, the first of %zu events; -e chooses another",
			     profile->events.items[events->items[0]].name, with_samples);
}

struct sonde_error *event_choose(const struct profile *profile, const char *name, u32_vec *events)
{
	TRY(find_events(profile, name, "", events));
	if (name && !events->count)
		TRY(find_events(profile, name, ":/", events));
	if (name && !events->count)
		return no_such_event(profile, name);
	return NULL;
}
