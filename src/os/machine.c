#include "os/machine.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdarg.h>

#include "base/parse.h"

enum {
	ATTRIBUTE_LIMIT_BYTES = 1 << 20,
	MOUNTS_LIMIT_BYTES = 64 << 20,
	/* A path that is cut to this is still too long to open, so no other file is read. */
	PATH_BYTES = PATH_MAX + 1,
};

#define FORMAT_PATH(path, format)                                 \
	do {                                                      \
		va_list arguments;                                \
		va_start(arguments, format);                      \
		vsnprintf(path, sizeof(path), format, arguments); \
		va_end(arguments);                                \
	} while (0)

struct sonde_error *machine_read(const struct machine *machine, struct buffer *value,
				 const char *path_format, ...)
{
	char path[PATH_BYTES];

	FORMAT_PATH(path, path_format);
	buffer_clear(value);
	TRY(machine->read(machine, path, ATTRIBUTE_LIMIT_BYTES, value));
	while (value->bytes.count && isspace((unsigned char)*vec_last(&value->bytes)))
		value->bytes.items[--value->bytes.count] = '\0';
	return NULL;
}

struct sonde_error *machine_read_integer(const struct machine *machine, int64_t *value,
					 const char *path_format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	char path[PATH_BYTES];

	FORMAT_PATH(path, path_format);
	TRY(machine_read(machine, &text, "%s", path));
	if (!parse_i64(buffer_string(&text), value))
		return error_new(SONDE_ERROR_FORMAT, "%s does not hold a number", path);
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

struct sonde_error *machine_list(const struct machine *machine, struct arena *arena,
				 string_vec *names, const char *path_format, ...)
{
	char path[PATH_BYTES];

	FORMAT_PATH(path, path_format);
	TRY(machine->list(machine, path, arena, names));
	vec_sort(names, compare_names);
	return NULL;
}

struct sonde_error *machine_allow_absent(struct sonde_error *error)
{
	if (!error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND)
		return error;
	sonde_error_free(error);
	return NULL;
}

int64_t machine_kernel_setting(const struct machine *machine, const char *name, int64_t otherwise)
{
	int64_t value = 0;

	if (error_discard(machine_read_integer(machine, &value, "/proc/sys/kernel/%s", name)))
		return otherwise;
	return value;
}

struct sonde_error *machine_find_mount(const struct machine *machine, const char *type,
				       const char *option, struct buffer *path)
{
	CLEANUP(buffer_free) struct buffer mounts = { 0 };
	char line[2 * PATH_MAX];
	struct mntent mount;

	TRY(machine->read(machine, "/proc/mounts", MOUNTS_LIMIT_BYTES, &mounts));

	CLEANUP(fclosep)
	FILE *stream = fmemopen((char *)buffer_string(&mounts), mounts.bytes.count, "r");
	if (!stream)
		return error_no_memory();
	while (getmntent_r(stream, &mount, line, sizeof(line))) {
		if (strcmp(mount.mnt_type, type) != 0 || (option && !hasmntopt(&mount, option)))
			continue;
		buffer_clear(path);
		buffer_append_string(path, mount.mnt_dir);
		return buffer_check(path);
	}
	return error_new(SONDE_ERROR_NOT_FOUND, "%s is not mounted", type);
}

struct sonde_error *machine_probe(const struct machine *machine, struct perf_event_attr attr,
				  int *errnum)
{
	attr.exclude_guest = 1;
	TRY(machine->probe(machine, &attr, -1, errnum));
	if (*errnum != EINVAL && *errnum != EOPNOTSUPP)
		return NULL;
	attr.exclude_guest = 0;
	return machine->probe(machine, &attr, -1, errnum);
}
