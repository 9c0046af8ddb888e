#include "exporter/identity.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define CROCKFORD_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"

enum {
	CONTAINER_ID_LENGTH = 64,
	SLUID_LENGTH = 14,
	/* That of a static pod is a hash, with no dashes. */
	SHORTEST_POD_UID = 32,
};

const char *const manager_names[] = {
	[MANAGER_SLURM] = "slurm",     [MANAGER_K8S] = "k8s",
	[MANAGER_LIBVIRT] = "libvirt", [MANAGER_DOCKER] = "docker",
	[MANAGER_PODMAN] = "podman",   [MANAGER_SYSTEMD] = "systemd",
	[MANAGER_NONE] = "none",       NULL,
};

struct split_path {
	/* The parent's path, which is empty for the root's children. */
	char parent[PATH_MAX];
	const char *name;
};

static void locate(const char *path, struct split_path *at)
{
	at->name = path_last_part(path);
	snprintf(at->parent, sizeof(at->parent), "%.*s", (int)MAX(at->name - path - 1, 0), path);
}

static bool path_matches(const char *path, const char *pattern)
{
	return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

/* Yields what @name has between @prefix and @suffix, if it has them and something between. */
static bool unwrap(const char *name, const char *prefix, const char *suffix, name_text middle)
{
	size_t length = strlen(name), wrapping = strlen(prefix) + strlen(suffix);

	if (length <= wrapping || !text_starts_with(name, prefix) || !text_ends_with(name, suffix))
		return false;
	snprintf(middle, sizeof(name_text), "%.*s", (int)(length - wrapping),
		 name + strlen(prefix));
	return true;
}

static bool consists_of(const char *text, const char *characters)
{
	return !text[strspn(text, characters)];
}

static bool unwrap_container(const char *name, const char *prefix, const char *suffix, name_text id)
{
	return unwrap(name, prefix, suffix, id) && strlen(id) == CONTAINER_ID_LENGTH &&
	       consists_of(id, HEX_DIGITS);
}

/* Below any other unit, the tree is that unit's own business. */
static bool has_only_slices(const char *path)
{
	static const char suffix[] = ".slice";

	for (const char *end; *path; path = end) {
		end = strchrnul(path + 1, '/');
		if ((size_t)(end - path) <= strlen(suffix) ||
		    !text_starts_with(end - strlen(suffix), suffix))
			return false;
	}
	return true;
}

/* From Slurm 25.11 on, CgroupSlice chooses the slice. */
static bool is_stepd_scope(const char *path)
{
	struct split_path at;

	locate(path, &at);
	return text_ends_with(at.name, "slurmstepd.scope") && has_only_slices(at.parent);
}

/* From Slurm 26.05 on, this names a job's cgroup, unless CgroupJobIdPaths is set. */
static bool is_sluid(const char *name)
{
	return strlen(name) == SLUID_LENGTH && *name == 's' &&
	       consists_of(name + 1, CROCKFORD_DIGITS);
}

bool identity_has_job_number(const struct identity *identity)
{
	return consists_of(identity->id, DIGITS);
}

static bool is_slurm_job(const struct split_path *at, struct identity *identity)
{
	if (is_sluid(at->name))
		return is_stepd_scope(at->parent) && unwrap(at->name, "", "", identity->id);
	return unwrap(at->name, "job_", "", identity->id) && identity_has_job_number(identity) &&
	       (is_stepd_scope(at->parent) || path_matches(at->parent, "/slurm/uid_*") ||
		path_matches(at->parent, "/slurm_*/uid_*"));
}

static bool is_slurm_step(const struct split_path *at, struct identity *identity)
{
	struct split_path job;

	if (!unwrap(at->name, "step_", "", identity->step))
		return false;
	locate(at->parent, &job);
	return is_slurm_job(&job, identity);
}

/* "podUID", or under systemd "kubepods-burstable-podUID.slice" with underscores for dashes. */
static bool unwrap_pod(const char *name, name_text uid)
{
	const char *last_word = strrchr(name, '-');

	if (!(last_word && unwrap(last_word, "-pod", ".slice", uid)) &&
	    !unwrap(name, "pod", "", uid))
		return false;
	for (char *underscore = uid; (underscore = strchr(underscore, '_'));)
		*underscore = '-';
	return strlen(uid) >= SHORTEST_POD_UID && consists_of(uid, HEX_DIGITS "-");
}

static bool is_pod(const struct split_path *at, struct identity *identity)
{
	if (!strstr(at->parent, "kubepods") || !unwrap_pod(at->name, identity->id))
		return false;
	strcpy(identity->pod_uid, identity->id);
	return true;
}

static bool is_pod_container(const struct split_path *at, struct identity *identity)
{
	static const char *const runtimes[] = { "", "cri-containerd-", "crio-", "docker-" };

	if (!strstr(at->parent, "kubepods") ||
	    !unwrap_pod(path_last_part(at->parent), identity->pod_uid))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (unwrap_container(at->name, runtimes[i], "", identity->id) ||
		    unwrap_container(at->name, runtimes[i], ".scope", identity->id))
			return true;
	return false;
}

/* systemd spells a dash in a name as \x2d. */
static void unescape_unit(char *name)
{
	char *out = name;

	for (const char *in = name; *in; out++) {
		bool is_escape = text_starts_with(in, "\\x") && isxdigit((unsigned char)in[2]) &&
				 isxdigit((unsigned char)in[3]);

		*out = is_escape ? (char)strtol((char[]){ in[2], in[3], 0 }, NULL, 16) : *in;
		in += is_escape ? strlen("\\xNN") : 1;
	}
	*out = '\0';
}

/* libvirt calls the machine "qemu-NUMBER-NAME". */
static bool is_guest(const struct split_path *at, struct identity *identity)
{
	name_text machine;

	if (has_only_slices(at->parent) && unwrap(at->name, "machine-", ".scope", machine))
		unescape_unit(machine);
	else if (!unwrap(at->name, "", ".libvirt-qemu", machine))
		return false;
	if (!text_starts_with(machine, "qemu-"))
		return false;

	const char *number = machine + strlen("qemu-");
	if (!unwrap(number + strspn(number, DIGITS), "-", "", identity->guest_name))
		return false;
	strcpy(identity->id, identity->guest_name);
	return true;
}

static bool is_docker_container(const struct split_path *at, struct identity *identity)
{
	return unwrap_container(at->name, "docker-", ".scope", identity->id) ||
	       (strcmp(at->parent, "/docker") == 0 &&
		unwrap_container(at->name, "", "", identity->id));
}

static bool is_podman_container(const struct split_path *at, struct identity *identity)
{
	return unwrap_container(at->name, "libpod-", ".scope", identity->id) ||
	       unwrap_container(at->name, "libpod-payload-", "", identity->id) ||
	       unwrap_container(at->name, "libpod-", "", identity->id);
}

static bool is_service(const struct split_path *at, struct identity *identity)
{
	return text_ends_with(at->name, ".service") && has_only_slices(at->parent) &&
	       unwrap(at->name, "", "", identity->id);
}

void identity_from_path(const char *path, struct identity *identity)
{
	static const struct {
		enum manager manager;
		const char *kind;
		bool (*recognise)(const struct split_path *at, struct identity *identity);
	} layouts[] = {
		{ MANAGER_SLURM, "job", is_slurm_job },
		{ MANAGER_SLURM, "step", is_slurm_step },
		{ MANAGER_K8S, "pod", is_pod },
		{ MANAGER_K8S, "container", is_pod_container },
		{ MANAGER_LIBVIRT, "guest", is_guest },
		{ MANAGER_DOCKER, "container", is_docker_container },
		{ MANAGER_PODMAN, "container", is_podman_container },
		{ MANAGER_SYSTEMD, "service", is_service },
	};
	struct split_path at;

	locate(path, &at);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		*identity = (struct identity){ layouts[i].manager, layouts[i].kind };
		if (layouts[i].recognise(&at, identity))
			return;
	}
	*identity = (struct identity){ MANAGER_NONE, "cgroup" };
}

size_t identity_labels(const struct identity *identity, const char *path,
		       struct identity_label labels[IDENTITY_LABEL_LIMIT])
{
	const struct identity_label all[] = {
		{ "cgroup", path },
		{ "manager", manager_names[identity->manager] },
		{ "kind", identity->kind },
		{ "id", identity->id },
		{ "guest", identity->guest_name },
		{ "pod_uid", identity->pod_uid },
		{ "namespace", identity->namespace },
		{ "pod", identity->pod },
		{ "container", identity->container },
		{ "user", identity->user },
		{ "account", identity->account },
		{ "step", identity->step },
	};
	size_t count = 0;

	_Static_assert(ARRAY_SIZE(all) == IDENTITY_LABEL_LIMIT, "each label needs room");
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (*all[i].value)
			labels[count++] = all[i];
	return count;
}
