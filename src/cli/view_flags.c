#include "cli/view_flags.h"

#include "views/report/sort_key.h"

const char *const view_weights[] = { "period", "samples", NULL };

struct sonde_error *view_parse_sort(const char *value, void *field)
{
	return sort_keys_parse(value, field);
}
