#include "cli/source_flags.h"

static struct sonde_error *parse_source_map(const char *value, void *field)
{
	if (!strchr(value, '='))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not of the form OLD=NEW", value);
	return vec_push((string_vec *)field, value);
}

#define FIELD(name) offsetof(struct annotate_options, name)

const struct flag source_flags[] = {
	{ 0, "source", NULL, FLAG_OFF, FIELD(no_source),
	  "show source lines and inlined functions (default)" },
	{ 0, "no-source", NULL, FLAG_ON, FIELD(no_source), "show instructions alone" },
	{ 0, "source-map", "OLD=NEW", FLAG_CUSTOM, FIELD(paths.maps),
	  "the sources that were in the folder OLD are in NEW; may be given again",
	  .parse = parse_source_map },
	{ 0, "prefix", "DIR", FLAG_PATH, FIELD(paths.prefix),
	  "look for sources below this folder first" },
	{ 0, "prefix-strip", "N", FLAG_UINT, FIELD(paths.strip_count),
	  "without the first N folders of their paths" },
	{ 0 },
};
