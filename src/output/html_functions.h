/* The items of a page's list of functions, which web/stacks/functions.js reads. */
#pragma once

#include "analysis/profile.h"
#include "analysis/timeline.h"
#include "output/json.h"

/* Opens the list with function 0, which stands for everything. */
void html_begin_functions(struct json *json);

void html_write_function(struct json *json, const struct profile_function *function);
void html_write_label(struct json *json, const struct timeline_label *label);

/* Something that heads stacks and is not code, such as a command. */
void html_write_group(struct json *json, const char *name);
