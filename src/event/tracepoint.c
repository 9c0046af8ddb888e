#include "event/tracepoint.h"

#include <fnmatch.h>

static struct sonde_error *try_root(const struct machine *machine, const char *path,
				    struct buffer *root)
{
	CLEANUP(buffer_free) struct buffer header = { 0 };

	TRY(machine_read(machine, &header, "%s/events/header_page", path));
	buffer_clear(root);
	buffer_append_string(root, path);
	return buffer_check(root);
}

struct sonde_error *tracepoint_find_root(const struct machine *machine, struct buffer *root)
{
	CLEANUP(buffer_free) struct buffer mount = { 0 };

	if (error_discard(machine_find_mount(machine, "tracefs", NULL, &mount))) {
		/* A mounted debugfs mounts tracefs when this folder is first entered. */
		if (!error_discard(try_root(machine, "/sys/kernel/debug/tracing", root)))
			return NULL;
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "tracefs is not mounted\n"
				 "sudo mount -t tracefs nodev /sys/kernel/tracing");
	}

	struct sonde_error *error = try_root(machine, buffer_string(&mount), root);
	if (!error || sonde_error_code(error) != SONDE_ERROR_PERMISSION)
		return error;
	sonde_error_free(error);
	return error_new(SONDE_ERROR_PERMISSION,
			 "tracefs is not readable by this user\n"
			 "sudo mount -o remount,mode=750,gid=$(id -g) %s",
			 buffer_string(&mount));
}

/* Among the folders of tracepoints lie control files. */
static bool is_control_file(const char *name)
{
	return strcmp(name, "enable") == 0 || strcmp(name, "filter") == 0 ||
	       strcmp(name, "header_page") == 0 || strcmp(name, "header_event") == 0;
}

static struct sonde_error *match_folder(const struct machine *machine, const char *root,
					const char *system, const char *pattern,
					struct arena *arena, string_vec *matches)
{
	CLEANUP(vec_free) string_vec names = { 0 };

	TRY(machine_list(machine, arena, &names, "%s/events/%s", root, system));
	vec_for_each (name, &names)
		if (!is_control_file(*name) && fnmatch(pattern, *name, FNM_CASEFOLD) == 0)
			TRY(vec_push(matches, *name));
	return NULL;
}

struct sonde_error *tracepoint_match(const struct machine *machine, const char *root,
				     const char *pattern, struct arena *arena, string_vec *names)
{
	CLEANUP(vec_free) string_vec systems = { 0 }, events = { 0 };
	const char *colon = strchr(pattern, ':');
	const char *system_pattern = arena_strndup(arena, pattern, colon - pattern);

	if (!system_pattern)
		return error_no_memory();
	TRY(match_folder(machine, root, "", system_pattern, arena, &systems));
	vec_for_each (system, &systems) {
		/* These are the tracer's own record types. Most have no ID to open. */
		if (strcmp(*system, "ftrace") == 0 && strpbrk(pattern, "*?["))
			continue;
		events.count = 0;
		TRY(match_folder(machine, root, *system, colon + 1, arena, &events));
		vec_for_each (event, &events) {
			const char *name = arena_printf(arena, "%s:%s", *system, *event);

			TRY(name ? vec_push(names, name) : error_no_memory());
		}
	}
	return NULL;
}

struct sonde_error *tracepoint_read_id(const struct machine *machine, const char *root,
				       const char *name, uint64_t *id)
{
	const char *colon = strchr(name, ':');
	int64_t value = 0;

	TRY(machine_read_integer(machine, &value, "%s/events/%.*s/%s/id", root, (int)(colon - name),
				 name, colon + 1));
	*id = value;
	return NULL;
}
