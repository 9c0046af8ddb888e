#include "views/report/sort_key.h"

#include <strings.h>

#include "base/buffer.h"
#include "views/profile/reshape.h"

static const struct sort_key known_keys[] = {
	{ "comm", "command", "Command", FIELD_COMM },
	{ "pid", "tgid", "PID", FIELD_PID },
	{ "tid", NULL, "TID", FIELD_TID },
	{ "cpu", NULL, "CPU", FIELD_CPU },
	{ "dso", NULL, "Library", FIELD_DSO },
	{ "sym", "symbol", "Function", FIELD_SYM },
	{ "srcfile", NULL, "File", FIELD_SRCFILE },
	{ "srcline", NULL, "Line", FIELD_SRCLINE },
	{ "dso_from", NULL, "From library", FIELD_DSO, END_FROM },
	{ "dso_to", NULL, "To library", FIELD_DSO, END_TO },
	{ "sym_from", "symbol_from", "From function", FIELD_SYM, END_FROM },
	{ "sym_to", "symbol_to", "To function", FIELD_SYM, END_TO },
	{ "srcline_from", NULL, "From line", FIELD_SRCLINE, END_FROM },
	{ "srcline_to", NULL, "To line", FIELD_SRCLINE, END_TO },
	{ LABEL_PARENT, NULL, "Parent", FIELD_LABEL },
};

static struct sonde_error *find_key(const char *word, struct sort_key *found)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	struct label_key label;

	if (label_key_find(word, &label)) {
		*found = (struct sort_key){ .field = FIELD_LABEL };
		memcpy(found->name, label.name, sizeof(label.name));
		memcpy(found->heading, label.heading, sizeof(label.heading));
		return NULL;
	}
	for (const struct sort_key *key = known_keys; key < known_keys + ARRAY_SIZE(known_keys);
	     key++) {
		*found = *key;
		if (strcasecmp(word, key->name) == 0 ||
		    (key->perf_name && strcasecmp(word, key->perf_name) == 0))
			return NULL;
		buffer_printf(&names, "%s%s", names.bytes.count ? ", " : "", key->name);
	}
	label_keys_describe(&names);
	return error_new(SONDE_ERROR_USAGE, "'%s' is not one of %s", word, buffer_string(&names));
}

static struct sonde_error *add_key(struct sort_keys *keys, const struct sort_key *key)
{
	for (size_t i = 0; i < keys->count; i++)
		if (equal_string(keys->items[i].name, key->name))
			return NULL;
	if (keys->count == MAX_SORT_KEYS)
		return error_new(SONDE_ERROR_USAGE, "there can be at most %d keys", MAX_SORT_KEYS);
	keys->items[keys->count++] = *key;
	return NULL;
}

struct sonde_error *sort_keys_parse(const char *list, struct sort_keys *keys)
{
	CLEANUP(freep) char *words = strdup(list);
	char *rest = words;

	if (!words)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest));) {
		struct sort_key key;

		TRY(find_key(word, &key));
		TRY(add_key(keys, &key));
	}
	return keys->count ? NULL : error_new(SONDE_ERROR_USAGE, "no key is given");
}

struct sonde_error *sort_keys_default(bool is_wall_clock, struct sort_keys *keys)
{
	keys->joins_numbered_threads = true;
	return sort_keys_parse(is_wall_clock ? "comm,state,dso,sym" : "comm,dso,sym", keys);
}

bool sort_keys_have(const struct sort_keys *keys, enum sort_field field)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i].field == field)
			return true;
	return false;
}

const char *sort_keys_find_extra_label(const struct sort_keys *keys)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i].field == FIELD_LABEL &&
		    !equal_string(keys->items[i].name, LABEL_STATE))
			return keys->items[i].name;
	return NULL;
}
