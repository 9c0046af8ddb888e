/* sonde store: listing and clearing the copies that recordings rely on. */
#include "store/store.h"

#include <time.h>

#include "base/outfile.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/format.h"
#include "format/json.h"
#include "format/text_table.h"

extern const struct command store_list_command, store_clear_command;

struct list_options {
	const char *format;
	const char *output;
};

enum list_format {
	LIST_TEXT,
	LIST_JSON
};

static double mebibytes(uint64_t size_bytes)
{
	return (double)size_bytes / (1 << 20);
}

static uint64_t total_bytes(const store_entry_vec *entries)
{
	uint64_t total = 0;

	vec_for_each (entry, entries)
		total += entry->size_bytes;
	return total;
}

enum {
	/* A build ID fits. */
	KEY_COLUMNS = 40
};

static void add_row(struct text_table *table, const struct store_entry *entry)
{
	time_t used = entry->used_ns / NS_PER_SECOND;
	char date[32] = "";
	struct tm local;

	if (localtime_r(&used, &local))
		strftime(date, sizeof(date), "%Y-%m-%d %H:%M", &local);
	text_table_add(table, date);
	text_table_printf(table, "%.2f", mebibytes(entry->size_bytes));
	text_table_add(table, store_kind_name(entry->key.kind));
	text_table_printf(table, "%.*s", KEY_COLUMNS, entry->key.name);
	text_table_add(table, entry->label);
}

static struct sonde_error *write_text(FILE *stream, const struct store *store,
				      const store_entry_vec *entries)
{
	static const struct text_column columns[] = {
		{ "Last used", .keeps_left = true },
		{ "MiB", .min_width = 7 },
		{ "Kind", .keeps_left = true, .min_width = 12 },
		{ "Key", .keeps_left = true, .min_width = KEY_COLUMNS },
		{ "From", .keeps_left = true },
	};
	CLEANUP(text_table_free)
	struct text_table table = { columns, ARRAY_SIZE(columns), .has_no_rule = true };

	vec_for_each (entry, entries)
		add_row(&table, entry);
	if (entries->count)
		TRY(text_table_write(&table, stream));
	fprintf(stream, "%zu %s, %.1f of %.1f MiB, in ", entries->count,
		entries->count == 1 ? "entry" : "entries", mebibytes(total_bytes(entries)),
		mebibytes(store_cap_bytes(store)));
	text_write(stream, store_directory(store));
	putc('\n', stream);
	return NULL;
}

static void write_json(FILE *stream, const struct store *store, const store_entry_vec *entries)
{
	struct json json = json_begin_document(stream);

	json_string(&json, "directory", store_directory(store));
	json_u64(&json, "size_bytes", total_bytes(entries));
	json_u64(&json, "cap_bytes", store_cap_bytes(store));
	json_begin_array(&json, "entries");
	vec_for_each (entry, entries) {
		json_begin_object(&json, NULL);
		json_string(&json, "kind", store_kind_name(entry->key.kind));
		json_string(&json, "key", entry->key.name);
		json_string(&json, "label", entry->label);
		json_u64(&json, "size_bytes", entry->size_bytes);
		json_u64(&json, "used_ns", entry->used_ns);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}

static struct sonde_error *run_list(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(store_closep) struct store *store = NULL;
	CLEANUP(arena_free) struct arena labels = { 0 };
	CLEANUP(vec_free) store_entry_vec entries = { 0 };
	CLEANUP(outfile_close) struct outfile output = { 0 };
	struct list_options options = { 0 };
	int format;

	TRY(command_parse(&store_list_command, argc, argv, &options, NULL));
	TRY(format_choose(text_or_json, options.format, options.output, &format));
	TRY(store_open(NULL, 0, &store));
	TRY(store_list(store, &labels, &entries));
	TRY(outfile_open(&output, options.output));
	if (format == LIST_JSON)
		write_json(output.stream, store, &entries);
	else
		TRY(write_text(output.stream, store, &entries));
	return outfile_commit(&output);
}

static struct sonde_error *run_clear(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(store_closep) struct store *store = NULL;
	CLEANUP(arena_free) struct arena labels = { 0 };
	CLEANUP(vec_free) store_entry_vec entries = { 0 };

	TRY(command_parse(&store_clear_command, argc, argv, NULL, NULL));
	TRY(store_open(NULL, 0, &store));
	TRY(store_list(store, &labels, &entries));
	TRY(store_clear(store));
	console_notice("removed %.1f MiB from %s", mebibytes(total_bytes(&entries)),
		       store_directory(store));
	return NULL;
}

static const struct flag list_flags[] = {
	FORMAT_FLAG(offsetof(struct list_options, format), text_or_json),
	OUTPUT_FLAG(offsetof(struct list_options, output)),
	{ 0 },
};

static const struct flag_group list_groups[] = { { "Output", list_flags }, { 0 } };

const struct command store_list_command = {
	.name = "store list",
	.summary = "list the binaries and symbols saved for later reports",
	.description =
		"'sonde record' saves copies of binaries, kernel symbols and JIT names, so that\n"
		"a report stays right after a rebuild. They are kept in $SONDE_CACHE, by default\n"
		"~/.cache/sonde. Past $SONDE_CACHE_SIZE, by default 4G, the least recently used\n"
		"are removed.",
	.groups = list_groups,
	.run = run_list,
};

const struct command store_clear_command = {
	.name = "store clear",
	.summary = "remove all that is saved for later reports",
	.description =
		"Earlier recordings then lose the names of JIT code, and of binaries that have\n"
		"since been rebuilt or deleted.",
	.run = run_clear,
};
