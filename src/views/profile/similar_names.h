/* Users type "add" for "app::Index::add", "main.(*T).add" or "JS:*add /srv/app.js:3:13". */
#pragma once

#include "base/buffer.h"
#include "views/profile/profile.h"

/* Appends a line for each of the first few functions that have @word in their name, if any. */
void similar_names_append(struct buffer *text, const struct profile *profile, const char *word);
