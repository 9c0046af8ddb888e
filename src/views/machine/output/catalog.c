#include "views/machine/output/catalog.h"

#include "base/text.h"
#include "format/json.h"

enum {
	NAME_COLUMNS = 44,
	REMARK_BYTES = 1024
};

static const char *const headings[] = {
	[CATALOG_HARDWARE] = "Hardware events",
	[CATALOG_CACHE] = "Cache events",
	[CATALOG_SOFTWARE] = "Software events",
	[CATALOG_PMU] = "Events that PMUs name",
	[CATALOG_VENDOR] = "Vendor events",
	[CATALOG_TRACEPOINT] = "Tracepoints",
	[CATALOG_PROBE] = "Probes",
	[CATALOG_METRIC] = "Metrics for -M, and [their groups]",
};

static const char *const limits[] = {
	[CATALOG_AVAILABLE] = "",
	[CATALOG_USER_ONLY] = "[user space only] ",
	[CATALOG_SYSTEM_WIDE] = "[with -a or -C] ",
	[CATALOG_NOT_PERMITTED] = "[not permitted] ",
	[CATALOG_NOT_SUPPORTED] = "[not supported] ",
};

static void write_entry(FILE *stream, const struct catalog_entry *entry, unsigned int columns)
{
	size_t width = 2 + text_width(entry->name);
	char remark[REMARK_BYTES];

	fputs("  ", stream);
	text_write(stream, entry->name);
	/* A PMU's event works without the PMU's name too, but saying so would fill the page. */
	if (*entry->alias && entry->kind < CATALOG_PMU)
		width += fprintf(stream, ", %s", entry->alias);

	size_t start = MAX(width + 2, NAME_COLUMNS);
	if (entry->kind == CATALOG_METRIC && *entry->alias)
		snprintf(remark, sizeof(remark), "%s[%s] %s", limits[entry->status], entry->alias,
			 entry->description);
	else
		snprintf(remark, sizeof(remark), "%s%s%s%s", limits[entry->status],
			 entry->description, *entry->unit && !*entry->description ? "in " : "",
			 *entry->description ? "" : entry->unit);
	if (columns)
		remark[text_prefix_fitting(remark, columns > start ? columns - start : 0)] = '\0';
	for (size_t length = strlen(remark); length && remark[length - 1] == ' ';)
		remark[--length] = '\0';
	if (*remark) {
		fprintf(stream, "%*s", (int)(start - width), "");
		text_write(stream, remark);
	}
	fputc('\n', stream);
}

void catalog_write_text(FILE *stream, const struct catalog *catalog, unsigned int columns)
{
	vec_for_each (entry, &catalog->entries) {
		bool is_first = entry == catalog->entries.items;

		if (is_first || entry->kind != entry[-1].kind)
			fprintf(stream, "%s%s:\n", is_first ? "" : "\n", headings[entry->kind]);
		write_entry(stream, entry, columns);
	}
}

static void write_if_any(struct json *json, const char *key, const char *value)
{
	if (*value)
		json_string(json, key, value);
}

static void write_groups(struct json *json, const char *groups)
{
	char name[REMARK_BYTES];

	json_begin_array(json, "groups");
	for (size_t length; *(groups += strspn(groups, ";")); groups += length) {
		length = strcspn(groups, ";");
		snprintf(name, sizeof(name), "%.*s", (int)length, groups);
		json_string(json, NULL, name);
	}
	json_end_array(json);
}

static void write_entries(struct json *json, const struct catalog *catalog, bool are_metrics)
{
	json_begin_array(json, are_metrics ? "metrics" : "events");
	vec_for_each (entry, &catalog->entries) {
		if ((entry->kind == CATALOG_METRIC) != are_metrics)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "name", entry->name);
		json_string(json, "kind", catalog_kind_names[entry->kind]);
		json_string(json, "status", catalog_status_names[entry->status]);
		if (are_metrics)
			write_groups(json, entry->alias);
		else
			write_if_any(json, "alias", entry->alias);
		write_if_any(json, "unit", entry->unit);
		write_if_any(json, "description", entry->description);
		json_end_object(json);
	}
	json_end_array(json);
}

void catalog_write_json(FILE *stream, const struct catalog *catalog)
{
	struct json json = json_begin_document(stream);

	write_entries(&json, catalog, false);
	write_entries(&json, catalog, true);
	json_end_object(&json);
}
