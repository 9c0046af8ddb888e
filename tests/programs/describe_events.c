/*
 * usage: describe_events EVENTS... Prints a line of JSON for each argument: what libsonde makes of
 * it. It opens nothing.
 */
#include "event/machine_local.h"
#include "event/name.h"
#include "event/parse.h"
#include "format/json.h"

static void describe(struct json *json, const struct event *event)
{
	CLEANUP(buffer_free) struct buffer cpus = { 0 };
	char name[EVENT_NAME_BYTES];

	cpu_set_format(&event->cpus, &cpus);
	json_begin_object(json, NULL);
	json_string(json, "name", event->name);
	json_string(json, "user_only_name", event->user_only_name);
	json_string(json, "name_from_attr", event_name_from_attr(&event->attr, name));
	json_string(json, "pmu", event->pmu);
	json_string(json, "cpus", buffer_string(&cpus));
	json_string(json, "unit", event->unit);
	json_double(json, "scale", event->scale);
#define FIELD(field) json_u64(json, #field, event->field)
	FIELD(leader), FIELD(request), FIELD(generic_type), FIELD(generic_config);
	FIELD(on_one_core_type), FIELD(is_uncore);
#define ATTR(field) json_u64(json, #field, event->attr.field)
	ATTR(type), ATTR(config), ATTR(config1), ATTR(config2), ATTR(bp_type);
	ATTR(exclude_user), ATTR(exclude_kernel), ATTR(exclude_hv), ATTR(exclude_idle);
	ATTR(exclude_host), ATTR(exclude_guest), ATTR(pinned), ATTR(exclusive), ATTR(precise_ip);
	ATTR(freq), ATTR(sample_period);
	json_end_object(json);
}

int main(int argc, char **argv)
{
	struct machine machine = machine_local(getenv("SONDE_MACHINE_ROOT"));

	for (int i = 1; i < argc; i++) {
		CLEANUP(event_list_free) struct event_list list = { 0 };
		struct sonde_error *error = event_list_parse(&list, &machine, argv[i]);
		struct json json = { .stream = stdout, .compact = true };

		json_begin_object(&json, NULL);
		json_string(&json, "error", error ? sonde_error_message(error) : NULL);
		json_begin_array(&json, "events");
		vec_for_each (event, &list.events)
			describe(&json, event);
		json_end_array(&json);
		json_end_object(&json);
		sonde_error_free(error);
	}
	return 0;
}
