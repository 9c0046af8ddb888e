#include "views/machine/output/doctor.h"

#include "base/text.h"
#include "format/json.h"

enum {
	STATUS_COLUMNS = 9,
	TITLE_COLUMNS = 16
};

static const char *const colours[] = {
	[CHECK_OK] = "\033[32m",
	[CHECK_LIMITED] = "\033[33m",
	[CHECK_BLOCKED] = "\033[31m",
	[CHECK_ABSENT] = "\033[2m",
};

void doctor_write_text(FILE *stream, const struct diagnosis *diagnosis, bool colour)
{
	const struct machine_identity *identity = &diagnosis->rights.identity;
	bool has_sysctl = false;

	fputs(identity->is_android ? "Android, Linux " : "Linux ", stream);
	text_write(stream, identity->kernel_release);
	fputs(" on ", stream);
	text_write(stream, identity->architecture);
	fprintf(stream, ", as %s user\n\n",
		diagnosis->rights.can_monitor ? "a privileged" : "an unprivileged");
	vec_for_each (check, &diagnosis->checks) {
		fprintf(stream, "%s%-*s%s%-*s", colour ? colours[check->status] : "",
			STATUS_COLUMNS, check_status_names[check->status], colour ? "\033[0m" : "",
			TITLE_COLUMNS, check->title);
		text_write(stream, check->detail);
		if (check->fix) {
			fprintf(stream, "\n%*sfix: ", STATUS_COLUMNS + TITLE_COLUMNS, "");
			text_write(stream, check->fix);
			has_sysctl |= text_starts_with(check->fix, "sudo sysctl");
		}
		fputc('\n', stream);
	}
	if (has_sysctl)
		fputs("\nA sysctl applies to every user and lasts until the next boot, or for good "
		      "in /etc/sysctl.d.\n",
		      stream);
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
