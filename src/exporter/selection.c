#include "exporter/selection.h"

#include <fnmatch.h>
#include <strings.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "history/query/job_choice.h"

#define OPT_OUT_VARIABLE "SONDE_EXPORTER"
#define OPT_OUT_ATTRIBUTE "user.sonde.exporter"

const char *selection_tidy_path(const char *typed, const struct hierarchies *hierarchies,
				struct arena *arena)
{
	for (size_t i = 0; i < hierarchies->count; i++) {
		const char *root = hierarchies->roots[i];

		if (cgroup_is_within(typed, root))
			return job_choice_tidy_cgroup(typed + strlen(root), arena);
	}
	return job_choice_tidy_cgroup(typed, arena);
}

/* A backslash stands for itself, since systemd's names are full of them. */
static bool matches_any(const string_vec *globs, const char *path)
{
	bool is_root = !path[1];

	vec_for_each (glob, globs)
		if (strcmp(*glob, path) == 0 ||
		    (!is_root && fnmatch(*glob, path, FNM_PATHNAME | FNM_NOESCAPE) == 0))
			return true;
	return false;
}

static bool is_step_of_excluded_job(const struct selection *selection, const char *path,
				    const struct identity *identity)
{
	char job[PATH_MAX];

	if (!*identity->step)
		return false;
	snprintf(job, sizeof(job), "%.*s", (int)(path_last_part(path) - path - 1), path);
	return matches_any(&selection->excluded_globs, job);
}

bool selection_wants(const struct selection *selection, const char *path,
		     const struct identity *identity)
{
	bool is_managed = identity->manager != MANAGER_NONE &&
			  (selection->managers >> identity->manager & 1) &&
			  !is_step_of_excluded_job(selection, path, identity);

	return (is_managed || matches_any(&selection->globs, path)) &&
	       !matches_any(&selection->excluded_globs, path);
}

bool selection_counts(const struct selection *selection, const char *path,
		      const struct identity *identity)
{
	return selection_wants(selection, path, identity) &&
	       (!*identity->step || matches_any(&selection->globs, path));
}

bool selection_excludes(const struct selection *selection, const char *path)
{
	return matches_any(&selection->excluded_globs, path);
}

static bool means_off(char *value)
{
	const char *word = words_trim(value);

	return !strcasecmp(word, "off") || !strcasecmp(word, "no") || !strcasecmp(word, "false") ||
	       !strcmp(word, "0");
}

static struct sonde_error *read_attributes(void *context, const char *folder)
{
	struct job_wishes *wishes = context;
	char value[16] = "";

	if (getxattr(folder, OPT_OUT_ATTRIBUTE, value, sizeof(value) - 1) > 0)
		wishes->opts_out |= means_off(value);
	return cgroup_visit_children(folder, read_attributes, wishes);
}

static struct sonde_error *read_environment(const struct selection *selection, pid_t pid,
					    struct job_wishes *wishes)
{
	CLEANUP(buffer_free) struct buffer environment = { 0 };

	TRY(cgroup_read_environment(pid, &environment));
	for (size_t at = 0; at < environment.bytes.count;) {
		char *value = environment.bytes.items + at;

		at += strlen(value) + 1;

		const char *name = strsep(&value, "=");
		if (value && strcmp(name, OPT_OUT_VARIABLE) == 0)
			wishes->opts_out |= means_off(value);
		vec_for_each (required, &selection->required_variables)
			wishes->has_required_variable |= strcmp(name, *required) == 0;
	}
	return NULL;
}

struct sonde_error *selection_ask_job(const struct selection *selection, const char *folder,
				      struct job_wishes *wishes)
{
	CLEANUP(vec_free) int_vec pids = { 0 };
	struct sonde_error *error = NULL;

	*wishes = (struct job_wishes){ 0 };
	TRY(read_attributes(wishes, folder));
	TRY(cgroup_list_members(folder, CGROUP_PROCESSES, &pids));
	vec_for_each (pid, &pids)
		error = error_first(error, allow_gone(read_environment(selection, *pid, wishes)));
	if (error && sonde_error_code(error) == SONDE_ERROR_PERMISSION)
		return error_advise(error, "jobs' variables, such as " OPT_OUT_VARIABLE
					   "=off, are seen only with CAP_SYS_PTRACE and "
					   "CAP_DAC_READ_SEARCH");
	return error;
}
