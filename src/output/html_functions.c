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

/* With no module, a label is a thread's state, a gap such as "[untraced]", or a task. */
static enum code_kind kind_of_remark(const char *name)
{
	static const struct {
		const char *name;
		enum code_kind kind;
	} states[] = {
		{ "sleeping", CODE_BLOCKED },    { "uninterruptible", CODE_BLOCKED },
		{ "stopped", CODE_BLOCKED },     { "runnable", CODE_PREEMPTED },
		{ "preempted", CODE_PREEMPTED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (strcmp(name, states[i].name) == 0)
			return states[i].kind;
	return name[0] == '[' && !wait_state_of(name) ? CODE_UNKNOWN : CODE_USER;
}

void html_write_label(struct json *json, const struct timeline_label *label)
{
	struct profile_function function = { label->name, "", .resolved = true };
	enum code_kind kind = label->module ? CODE_USER : kind_of_remark(label->name);

	if (label->module) {
		function.dso = path_last_part(label->module);
		function.in_kernel = text_starts_with(function.dso, "[kernel");
	}
	write_item(json, function.name, function.dso,
		   kind == CODE_USER ? kind_of(&function) : kind);
}

void html_write_group(struct json *json, const char *name)
{
	write_item(json, name, "", CODE_GROUP);
}
