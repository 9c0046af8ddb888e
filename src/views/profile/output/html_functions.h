/* The items of a page's list of functions, which web/stacks/functions.js reads. */
#pragma once

#include "format/json.h"
#include "views/profile/profile.h"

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

/* Opens the list with function 0, which stands for everything. */
void html_begin_functions(struct json *json);

enum code_kind code_kind_of(const struct profile_function *function);
void html_write_item(struct json *json, const char *name, const char *dso, enum code_kind kind);
void html_write_function(struct json *json, const struct profile_function *function);

/* Something that heads stacks and is not code, such as a command. */
void html_write_group(struct json *json, const char *name);
