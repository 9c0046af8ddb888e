#include "views/machine/output/doctor.h"

#include "base/text.h"
#include "format/json.h"
#include "format/style.h"
#include "format/text_table.h"

static const char *const styles[] = {
	[CHECK_OK] = STYLE_GREEN,
	[CHECK_LIMITED] = STYLE_YELLOW,
	[CHECK_BLOCKED] = STYLE_RED,
	[CHECK_ABSENT] = STYLE_FAINT,
};

static struct sonde_error *write_checks(FILE *stream, const struct diagnosis *diagnosis,
					bool colour)
{
	static const struct text_column columns[] = {
		{ .keeps_left = true, .min_width = 8 },
		{ .keeps_left = true, .min_width = 15 },
		{ .keeps_left = true },
	};
	CLEANUP(text_table_free)
	struct text_table table = { columns, ARRAY_SIZE(columns), .is_tight = true };

	vec_for_each (check, &diagnosis->checks) {
		text_table_add(&table, check_status_names[check->status]);
		if (colour)
			text_table_style_last(&table, styles[check->status]);
		text_table_add(&table, check->title);
		text_table_add(&table, check->detail);
		if (check->fix) {
			text_table_add(&table, "");
			text_table_add(&table, "");
			text_table_printf(&table, "fix: %s", check->fix);
		}
	}
	return text_table_write(&table, stream);
}

struct sonde_error *doctor_write_text(FILE *stream, const struct diagnosis *diagnosis, bool colour)
{
	const struct machine_identity *identity = &diagnosis->rights.identity;
	bool has_sysctl = false;

	fputs(identity->is_android ? "Android, Linux " : "Linux ", stream);
	text_write(stream, identity->kernel_release);
	fputs(" on ", stream);
	text_write(stream, identity->architecture);
	fprintf(stream, ", as %s user\n\n",
		diagnosis->rights.can_monitor ? "a privileged" : "an unprivileged");
	TRY(write_checks(stream, diagnosis, colour));
	vec_for_each (check, &diagnosis->checks)
		has_sysctl |= check->fix && text_starts_with(check->fix, "sudo sysctl");
	if (has_sysctl)
		fputs("\nA sysctl applies to every user and lasts until the next boot, or for good "
		      "in /etc/sysctl.d.\n",
		      stream);
	return NULL;
}

void doctor_write_json(FILE *stream, const struct diagnosis *diagnosis)
{
	const struct rights *rights = &diagnosis->rights;
	struct json json = json_begin_document(stream);

	json_string(&json, "kernel", rights->identity.kernel_release);
	json_string(&json, "arch", rights->identity.architecture);
	json_bool(&json, "android", rights->identity.is_android);
	json_bool(&json, "privileged", rights->can_monitor);
	json_begin_array(&json, "checks");
	vec_for_each (check, &diagnosis->checks) {
		json_begin_object(&json, NULL);
		json_string(&json, "id", check->id);
		json_string(&json, "status", check_status_names[check->status]);
		json_string(&json, "detail", check->detail);
		json_string(&json, "fix", check->fix);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
