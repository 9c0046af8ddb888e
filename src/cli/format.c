#include "cli/format.h"

#include <strings.h>

const char *const text_or_json[] = { "text", "json", NULL };

static const char *format_of_path(const char *path)
{
	static const struct {
		const char *extension;
		const char *format;
	} known[] = {
		{ ".json", "json" },         { ".csv", "csv" },
		{ ".folded", "folded" },     { ".collapsed", "folded" },
		{ ".svg", "svg" },           { ".html", "html" },
		{ ".htm", "html" },          { ".pprof", "pprof" },
		{ ".pb.gz", "pprof" },       { ".pftrace", "perfetto" },
		{ ".perfetto", "perfetto" }, { ".perfetto-trace", "perfetto" },
	};
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		size_t extension_length = strlen(known[i].extension);

		if (length > extension_length &&
		    strcasecmp(path + length - extension_length, known[i].extension) == 0)
			return known[i].format;
	}
	return NULL;
}

struct sonde_error *format_choose(const char *const *names, const char *requested, const char *path,
				  int *index)
{
	const char *implied = path ? format_of_path(path) : NULL;

	*index = 0;
	if (requested)
		TRY_WRAP(choice_parse(requested, names, index), "--format");
	else if (implied)
		TRY_WRAP(choice_parse(implied, names, index), "the format implied by %s", path);
	return NULL;
}
