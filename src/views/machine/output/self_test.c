#include "views/machine/output/self_test.h"

#include "base/text.h"
#include "format/json.h"
#include "format/text_table.h"

static const char *const verdict_names[] = { "pass", "fail", "absent" };

static void write_part(FILE *stream, const char *before, const char *text)
{
	if (!text)
		return;
	fputs(before, stream);
	text_write(stream, text);
}

struct sonde_error *self_test_write_text(FILE *stream, const struct self_test *test)
{
	static const struct text_column columns[] = { { .keeps_left = true },
						      { .keeps_left = true },
						      { .keeps_left = true } };
	CLEANUP(text_table_free) struct text_table table = { columns, ARRAY_SIZE(columns) };
	const struct meta *machine = &test->machine;

	write_part(stream, "", machine->recorder_version);
	write_part(stream, " on Linux ", machine->os_release);
	write_part(stream, ", ", machine->arch);
	write_part(stream, ", ", machine->cpu_description);
	write_part(stream, ", ", machine->cpuid);
	fputs("\n\n", stream);
	vec_for_each (finding, &test->findings) {
		text_table_add(&table, verdict_names[finding->verdict]);
		text_table_add(&table, finding->title);
		text_table_add(&table, finding->detail);
	}
	return text_table_write(&table, stream);
}

void self_test_write_json(FILE *stream, const struct self_test *test)
{
	struct json json = json_begin_document(stream);

	json_string(&json, "kernel", test->machine.os_release);
	json_string(&json, "arch", test->machine.arch);
	json_string(&json, "cpu", test->machine.cpu_description);
	json_begin_array(&json, "checks");
	vec_for_each (finding, &test->findings) {
		json_begin_object(&json, NULL);
		json_string(&json, "id", finding->id);
		json_string(&json, "status", verdict_names[finding->verdict]);
		json_string(&json, "detail", finding->detail);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
