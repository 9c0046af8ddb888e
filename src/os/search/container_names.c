#include "os/search/container_names.h"

#include <limits.h>

#include "base/text.h"

#define JSON_BLANKS " \t\r\n"

enum {
	MANAGER_FILE_BYTES = 16 << 20,
	/* Fewer digits than this could be those of another container. */
	SHORTEST_CUT_ID = 8,
};

/* A pass over JSON that finds strings. The agent, which needs this too, has no library for it. */
struct json_scan {
	const char *next;
	/* How many brackets and braces are open. */
	ptrdiff_t depth;
};

/* Steps over the string at @next, and yields it with its escapes. One with no end is empty. */
static struct slice take_string(const char **next)
{
	const char *start = *next + 1, *end = start;

	while (*end && *end != '"')
		end += end[0] == '\\' && end[1] ? 2 : 1;
	*next = *end ? end + 1 : end;
	return (struct slice){ start, *end ? end - start : 0 };
}

/* Finds the next member at @depth whose value is a string, or an array that starts with one. */
static bool next_member(struct json_scan *scan, int depth, struct slice *key, struct slice *value)
{
	while (*(scan->next += strcspn(scan->next, "\"[]{}"))) {
		if (*scan->next != '"') {
			scan->depth += strchr("[{", *scan->next++) ? 1 : -1;
			continue;
		}
		*key = take_string(&scan->next);

		const char *rest = scan->next + strspn(scan->next, JSON_BLANKS);

		if (scan->depth != depth || *rest++ != ':')
			continue;
		rest += strspn(rest, JSON_BLANKS "[");
		if (*rest == '"') {
			*value = take_string(&rest);
			return true;
		}
	}
	return false;
}

/* Labels and volumes have members of the same names, further in. */
static struct slice find_outer_member(const char *json, const char *name)
{
	struct json_scan scan = { json };

	for (struct slice key, value; next_member(&scan, 1, &key, &value);)
		if (equal_slice(key, slice_of(name)))
			return value;
	return slice_of("");
}

struct sonde_error *docker_find_containers(const struct machine *machine, struct buffer *folder)
{
	CLEANUP(buffer_free) struct buffer settings = { 0 };

	error_discard(machine_read(machine, &settings, "/etc/docker/daemon.json"));

	struct slice root = find_outer_member(buffer_string(&settings), "data-root");

	if (!root.length)
		root = slice_of("/var/lib/docker");
	buffer_printf(folder, "%.*s/containers", (int)root.length, root.bytes);
	return buffer_check(folder);
}

static struct sonde_error *append_file(const struct machine *machine, const struct buffer *path,
				       struct buffer *content)
{
	TRY(buffer_check(path));
	return machine->read(machine, buffer_string(path), MANAGER_FILE_BYTES, content);
}

struct sonde_error *docker_read_config(const struct machine *machine, const char *folder,
				       const char *id, struct buffer *config)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/%s/config.v2.json", folder, id);
	buffer_clear(config);
	return append_file(machine, &path, config);
}

struct slice docker_name(const char *config)
{
	struct slice name = find_outer_member(config, "Name");

	return name.length && *name.bytes == '/' ? (struct slice){ name.bytes + 1, name.length - 1 }
						 : name;
}

struct sonde_error *podman_read_lists(const struct machine *machine, const char *home,
				      struct buffer *lists)
{
	/* The second has those that were started with --rm. */
	static const char *const files[] = { "containers.json", "volatile-containers.json" };
	CLEANUP(buffer_free) struct buffer path = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		buffer_clear(&path);
		buffer_printf(&path, "%s%s/containers/storage/overlay-containers/%s", home ?: "",
			      home ? "/.local/share" : "/var/lib", files[i]);
		TRY(machine_allow_absent(append_file(machine, &path, lists)));
	}
	return NULL;
}

/* A list is an array of objects, each of which starts with its ID. */
struct slice podman_name(const char *lists, const char *id)
{
	struct json_scan scan = { lists };
	bool is_wanted = false;

	for (struct slice key, value; next_member(&scan, 2, &key, &value);) {
		if (equal_slice(key, slice_of("id")))
			is_wanted = equal_slice(value, slice_of(id));
		else if (is_wanted && equal_slice(key, slice_of("names")))
			return value;
	}
	return slice_of("");
}

/* "POD_NAMESPACE_CONTAINER-ID.log". To fit the file system, the kubelet cuts the ID short. */
bool pod_link_match(const char *link, const char *id, struct pod_link *names)
{
	static const char suffix[] = ".log";
	const char *first = strchr(link, '_'), *second = first ? strchr(first + 1, '_') : NULL;
	const char *dash = second ? strrchr(second, '-') : NULL;

	if (!dash || !text_ends_with(dash, suffix))
		return false;

	struct slice digits = { dash + 1, strlen(dash + 1) - strlen(suffix) };
	bool is_cut = strlen(link) == NAME_MAX && digits.length >= SHORTEST_CUT_ID;

	if (!equal_slice(digits,
			 (struct slice){ id, strnlen(id, is_cut ? digits.length : NAME_MAX) }))
		return false;
	*names = (struct pod_link){ .pod = { link, first - link },
				    .namespace = { first + 1, second - first - 1 },
				    .container = { second + 1, dash - second - 1 } };
	return true;
}
