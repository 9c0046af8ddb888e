#include "exporter/push/naming.h"

#include <ctype.h>
#include <inttypes.h>
#include <libdeflate.h>

#include "base/text.h"
#include "exporter/identity.h"
#include "exporter/series.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LABEL_HOST "hostname"

/* Pyroscope's defaults. Of its 30 labels, it adds four itself. */
enum {
	TENANT_LIMIT_BYTES = 150,
	NAME_LIMIT_BYTES = 1024,
	VALUE_LIMIT_BYTES = 2048,
	ADDED_LABEL_LIMIT = 10,
	/* Proxies limit a request's first line, most to 8 KiB, and escapes can treble a value. */
	URL_VALUE_LIMIT_BYTES = 256,
	URL_LIMIT_BYTES = 2048,
};

/* Those of the metrics. A list keeps a file from setting labels that steer the server. */
static const char *const job_labels[] = {
	JOB_LABEL_CGROUP, "manager", "kind",      "id",   "pod_uid", "guest",
	"namespace",      "pod",     "container", "user", "account", "step",
};
_Static_assert(ARRAY_SIZE(job_labels) == IDENTITY_LABEL_LIMIT, "each label is to be pushed");

static const char *const other_labels[] = { LABEL_HOST, "service_name", "pyroscope_spy",
					    "profile_id", "span_id" };

static bool is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static bool is_listed(struct slice name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (equal_slice(name, slice_of(names[i])))
			return true;
	return false;
}

static struct sonde_error *check_label(const string_vec *labels, size_t index)
{
	const char *label = labels->items[index];
	struct slice name = { label, strspn(label, ALPHANUMERIC "_") };

	if (!name.length || name.length > NAME_LIMIT_BYTES || isdigit((unsigned char)*label) ||
	    label[name.length] != '=' || !label[name.length + 1])
		return error_new(SONDE_ERROR_USAGE,
				 "expected NAME=VALUE, where the name has letters, digits and _, "
				 "and no digit first");
	if (text_starts_with(label, "__") || is_listed(name, job_labels, ARRAY_SIZE(job_labels)) ||
	    is_listed(name, other_labels, ARRAY_SIZE(other_labels)))
		return error_new(SONDE_ERROR_USAGE, "sonde or Pyroscope sets that label itself");
	for (size_t i = 0; i < index; i++)
		if (!strncmp(labels->items[i], label, name.length + 1))
			return error_new(SONDE_ERROR_USAGE, "that label is given twice");
	return NULL;
}

struct sonde_error *naming_check(const struct push_settings *settings)
{
	const char *tenant = settings->tenant;

	if (tenant && (!is_made_of(tenant, ALPHANUMERIC "!-_.*'()") || equal_string(tenant, ".") ||
		       equal_string(tenant, "..") || strlen(tenant) > TENANT_LIMIT_BYTES))
		return error_new(SONDE_ERROR_USAGE,
				 "--push-tenant: Pyroscope allows 1 to %d letters, digits and "
				 "characters of !-_.*'(), but not . or ..",
				 TENANT_LIMIT_BYTES);
	if (settings->labels.count > ADDED_LABEL_LIMIT)
		return error_new(SONDE_ERROR_USAGE, "--push-label can be given at most %d times",
				 ADDED_LABEL_LIMIT);
	for (size_t i = 0; i < settings->labels.count; i++)
		TRY_WRAP(check_label(&settings->labels, i), "--push-label %s",
			 settings->labels.items[i]);
	return NULL;
}

void series_name_free(struct series_name *name)
{
	buffer_free(&name->text);
	vec_free(&name->sample_labels);
	arena_free(&name->arena);
}

static void append_service_part(struct buffer *out, const char *part)
{
	if (part && out->bytes.count)
		buffer_append_string(out, ".");
	for (size_t i = 0; part && part[i] && i < URL_VALUE_LIMIT_BYTES; i++)
		buffer_append(out, strchr(ALPHANUMERIC "-_.", part[i]) ? &part[i] : "_", 1);
}

/* Pyroscope lists and shards by service, so that is what lasts, and not a job's number. */
static void append_service(const struct job_facts *jobs, const char *cgroup, struct buffer *out)
{
	const char *manager = job_facts_label(jobs, cgroup, "manager") ?: "none";
	const char *container = job_facts_label(jobs, cgroup, "container");

	if (equal_string(manager, "systemd")) {
		append_service_part(out, job_facts_label(jobs, cgroup, "id") ?: manager);
	} else if (equal_string(manager, "none")) {
		append_service_part(out, "cgroup");
	} else {
		append_service_part(out, job_facts_label(jobs, cgroup, "namespace") ?: manager);
		append_service_part(out, container ?: job_facts_label(jobs, cgroup, "guest"));
	}
}

/* Values that differ only in their ends stay different. */
static void shorten(struct buffer *value)
{
	uint32_t sum = libdeflate_crc32(0, value->bytes.items, value->bytes.count);
	size_t length = VALUE_LIMIT_BYTES - strlen("...12345678");

	/* Not within a character. */
	while ((value->bytes.items[length] & 0xc0) == 0x80)
		length--;
	value->bytes.count = length;
	buffer_printf(value, "...%08" PRIx32, sum);
}

/* The server ends a value at a comma or a brace, and trims Unicode's spaces off it. */
static bool fits_in_name(const struct series_name *name, const struct buffer *value)
{
	const char *text = buffer_string(value);
	size_t length = value->bytes.count;

	return isgraph((unsigned char)text[0]) && isgraph((unsigned char)text[length - 1]) &&
	       !strpbrk(text, ",{}=") && length <= URL_VALUE_LIMIT_BYTES &&
	       name->text.bytes.count + length <= URL_LIMIT_BYTES;
}

static struct sonde_error *add_label(struct series_name *name, struct slice label, const char *raw)
{
	CLEANUP(buffer_free) struct buffer value = { 0 };

	if (!raw)
		return NULL;
	labels_append_value(&value, raw, "");
	if (value.bytes.count > VALUE_LIMIT_BYTES)
		shorten(&value);
	TRY(buffer_check(&value));
	if (fits_in_name(name, &value)) {
		buffer_printf(&name->text, ",%.*s=%s", (int)label.length, label.bytes,
			      buffer_string(&value));
		return NULL;
	}

	const char *pair[] = { arena_strndup(&name->arena, label.bytes, label.length),
			       arena_strdup(&name->arena, buffer_string(&value)) };

	return pair[0] && pair[1] ? vec_append(&name->sample_labels, pair, 2) : error_no_memory();
}

struct sonde_error *naming_make(const struct naming *naming, const struct job_fact *job,
				struct series_name *name)
{
	append_service(naming->jobs, job->cgroup, &name->text);
	buffer_printf(&name->text, "{" LABEL_HOST "=%s", naming->host);
	for (size_t i = 0; i < ARRAY_SIZE(job_labels); i++)
		TRY(add_label(name, slice_of(job_labels[i]),
			      job_facts_label(naming->jobs, job->cgroup, job_labels[i])));
	vec_for_each (label, &naming->settings->labels) {
		size_t length = strcspn(*label, "=");

		TRY(add_label(name, (struct slice){ *label, length }, *label + length + 1));
	}
	buffer_append_string(&name->text, "}");
	return buffer_check(&name->text);
}
