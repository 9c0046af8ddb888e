#include "output/html_functions.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/wall_clock.h"

/* Each has a colour. Numbered as in web/base/palette.js. */
enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_BLOCKED,
	CODE_PREEMPTED,
	CODE_UNKNOWN,
	CODE_GROUP,
};

static enum code_kind kind_of(const struct profile_function *function)
{
	const char *wait_state = wait_state_of(function->name);

	if (wait_state)
		return strcmp(wait_state, "blocked") == 0 ? CODE_BLOCKED : CODE_PREEMPTED;
	if (!function->resolved)
		return CODE_UNKNOWN;
	if (function->in_kernel)
		return CODE_KERNEL;
	return text_starts_with(function->dso, "[JIT]") ? CODE_JIT : CODE_USER;
}

static void write_item(struct json *json, const char *name, const char *dso, enum code_kind kind)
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
	write_item(json, function->name, function->dso, kind_of(function));
}

void html_write_label(struct json *json, const struct timeline_label *label)
{
	/* With no module, a name in brackets stands for a gap, as "[untraced]" does. */
	struct profile_function function = { label->name, "", .resolved = label->name[0] != '[' };

	if (label->module) {
		function.dso = path_last_part(label->module);
		function.in_kernel = text_starts_with(function.dso, "[kernel");
		function.resolved = true;
	}
	html_write_function(json, &function);
}

void html_write_group(struct json *json, const char *name)
{
	write_item(json, name, "", CODE_GROUP);
}
