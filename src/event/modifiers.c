#include "event/modifiers.h"

#define LETTERS "ukhGHIpPSDWe"

enum {
	MAX_PRECISION = 3
};

bool modifiers_are_known(const char *letters)
{
	return !letters[strspn(letters, LETTERS)];
}

bool modifiers_choose_levels(const char *letters)
{
	return strpbrk(letters, "ukh");
}

struct sonde_error *modifiers_apply(const char *letters, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned int precision = 0;

	if (!modifiers_are_known(letters))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' holds an unknown modifier; the known ones are " LETTERS,
				 letters);
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > MAX_PRECISION)
		return error_new(SONDE_ERROR_USAGE, "the most precise is ppp");

	if (modifiers_choose_levels(letters)) {
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = !strchr(letters, 'h');
	}
	attr->exclude_guest = !strchr(letters, 'G');
	attr->exclude_host = strchr(letters, 'G') && !strchr(letters, 'H');
	attr->exclude_idle = !!strchr(letters, 'I');
	attr->pinned = !!strchr(letters, 'D');
	attr->exclusive = !!strchr(letters, 'e');
	event->precise_max = strchr(letters, 'P');
	event->sample_read = strchr(letters, 'S');
	event->weak_group = strchr(letters, 'W');
	attr->precise_ip = event->precise_max ? MAX_PRECISION : precision;
	return NULL;
}

struct sonde_error *event_list_confine(struct event_list *list, bool user_only, bool kernel_only)
{
	if (user_only && kernel_only)
		return error_new(SONDE_ERROR_USAGE,
				 "only user space and only the kernel leave nothing to measure");
	vec_for_each (event, &list->events) {
		if (!(user_only || kernel_only) || !event->user_only_name || event->is_uncore)
			continue;
		event->attr.exclude_kernel = user_only;
		event->attr.exclude_user = kernel_only;
		event->attr.exclude_hv = true;
		event->user_only_name = NULL;
	}
	return NULL;
}
