#include "event/name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <string.h>

#include "event/generic.h"

/* The longest run of modifiers is ":kuhpppHG". */
enum {
	BASE_BYTES = EVENT_NAME_BYTES - 16
};

static const char *generic_name(uint32_t type, uint64_t config)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->type == type && event->config == config)
			return event->name;
	return type == PERF_TYPE_HARDWARE ? "unknown-hardware" : "unknown-software";
}

static void append_modifiers(const struct perf_event_attr *attr, char *name)
{
	bool has_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	/* perf spells out host and guest only where they differ from what its parser once set. */
	bool has_sides =
		attr->exclude_host || attr->exclude_guest == (has_levels || attr->precise_ip);
	size_t length = strlen(name);

	snprintf(name + length, EVENT_NAME_BYTES - length, ":%s%s%s%.*s%s%s",
		 has_levels && !attr->exclude_kernel ? "k" : "",
		 has_levels && !attr->exclude_user ? "u" : "",
		 has_levels && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
		 has_sides && !attr->exclude_host ? "H" : "",
		 has_sides && !attr->exclude_guest ? "G" : "");
	if (!name[length + 1])
		name[length] = '\0';
}

const char *event_name_from_attr(const struct perf_event_attr *attr, char name[EVENT_NAME_BYTES])
{
	/* The upper half of a hardware or cache config picks the core type. */
	uint64_t generic_config = attr->config & PERF_HW_EVENT_MASK;

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_SOFTWARE:
		snprintf(name, BASE_BYTES, "%s", generic_name(attr->type, generic_config));
		break;
	case PERF_TYPE_HW_CACHE:
		if (!generic_cache_name(generic_config, name))
			snprintf(name, BASE_BYTES, "invalid-cache");
		break;
	case PERF_TYPE_RAW:
		snprintf(name, BASE_BYTES, "raw 0x%" PRIx64, (uint64_t)attr->config);
		break;
	case PERF_TYPE_BREAKPOINT:
		snprintf(name, BASE_BYTES, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
			 attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			 attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			 attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		snprintf(name, BASE_BYTES, UNKNOWN_TRACEPOINT);
		return name;
	default:
		snprintf(name, BASE_BYTES, "unknown attr type: %" PRIu32, attr->type);
		return name;
	}
	append_modifiers(attr, name);
	return name;
}
