#include "views/profile/output/html_functions.h"

#include "base/text.h"

enum code_kind code_kind_of(const struct profile_function *function)
{
	if (frame_is_wait(function->type))
		return function->type.marker == MARKER_BLOCKED ? CODE_BLOCKED : CODE_PREEMPTED;
	if (!function->resolved || function->type.kind == FRAME_MARKER)
		return CODE_UNKNOWN;
	if (function->in_kernel)
		return CODE_KERNEL;
	return text_starts_with(function->dso, "[JIT]") ? CODE_JIT : CODE_USER;
}

void html_write_item(struct json *json, const char *name, const char *dso, enum code_kind kind)
{
	json_begin_array(json, NULL);
	json_string(json, NULL, name);
	json_string(json, NULL, dso);
	json_u64(json, NULL, kind);
	json_end_array(json);
}

void html_begin_functions(struct json *json)
{
	json_begin_array(json, "functions");
	html_write_group(json, "all");
}

void html_write_function(struct json *json, const struct profile_function *function)
{
	html_write_item(json, function->name, function->dso, code_kind_of(function));
}

void html_write_group(struct json *json, const char *name)
{
	html_write_item(json, name, "", CODE_GROUP);
}
