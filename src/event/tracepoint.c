#include "event/tracepoint.h"

#include <fnmatch.h>

#include "base/text.h"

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

static bool has_id(const struct machine *machine, const char *root, const char *name,
		   uint64_t wanted)
{
	uint64_t id;

	return strchr(name, ':') && !error_discard(tracepoint_read_id(machine, root, name, &id)) &&
	       id == wanted;
}

/* An event may have modifiers, be a probe, or have been renamed altogether. */
struct sonde_error *tracepoint_find_name(const struct machine *machine, const char *root,
					 const char *event_name, uint64_t id, struct arena *arena,
					 const char **result)
{
	static const char *const patterns[] = { DYNAMIC_SYSTEM_PREFIX "*:*", "*:*" };
	size_t length = strcspn(event_name, ":");

	if (event_name[length])
		length += 1 + strcspn(event_name + length + 1, ":/");
	*result = arena_strndup(arena, event_name, length);
	if (!*result)
		return error_no_memory();
	if (has_id(machine, root, *result, id))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		CLEANUP(vec_free) string_vec names = { 0 };

		TRY(machine_allow_absent(
			tracepoint_match(machine, root, patterns[i], arena, &names)));
		vec_for_each (name, &names) {
			*result = *name;
			if (has_id(machine, root, *name, id))
				return NULL;
		}
	}
	return error_new(SONDE_ERROR_NOT_FOUND, "%s does not list it", root);
}

/* A field is a line such as "field:char comm[16];	offset:8; ...". */
struct sonde_error *tracepoint_list_fields(const struct machine *machine, const char *event_name,
					   uint64_t id, struct buffer *names)
{
	CLEANUP(buffer_free) struct buffer root = { 0 }, format = { 0 };
	CLEANUP(arena_free) struct arena arena = { 0 };
	const char *name;

	TRY(tracepoint_find_root(machine, &root));
	TRY(tracepoint_find_name(machine, buffer_string(&root), event_name, id, &arena, &name));
	TRY(machine_read(machine, &format, "%s/events/%.*s/%s/format", buffer_string(&root),
			 (int)strcspn(name, ":"), name, strchr(name, ':') + 1));
	for (const char *at = buffer_string(&format); (at = strstr(at, "\tfield:"));) {
		const char *end = at + strcspn(at, ";"), *space = memrchr(at, ' ', end - at);

		if (space && (!text_starts_with(space, " common_") ||
			      text_starts_with(space, " common_pid")))
			buffer_printf(names, "%s%.*s", names->bytes.count ? ", " : "",
				      (int)strcspn(space + 1, "[;"), space + 1);
		at = end;
	}
	return buffer_check(names);
}
