/*
 * A Slurm job's number, user and account. The first two come from what the job cannot change: its
 * cgroups, root's slurmstepd, and the owner of its first task. Slurm shows the account only to the
 * prologue and in the tasks' environments, which a job can forge; so a prologue's word comes first.
 */
#include "base/file.h"
#include "base/text.h"
#include "exporter/hierarchy.h"
#include "exporter/names/finders.h"
#include "exporter/names/process_text.h"
#include "os/process.h"

/* If a site has made this, its prologue writes each job's account to a file named for the job. */
#define ACCOUNTS_FOLDER "/run/sonde-accounts"

enum {
	/* Of each step's tasks, and of its helpers. IDs mostly rise, so the first are among these.
	 */
	PROCESS_LIMIT = 32,
};

struct slurm_task {
	pid_t pid;
	uid_t user;
	uint64_t start_ns;
	/* It is in the step that adopts logins, where Slurm has set no variables. */
	bool is_extern;
	/* It is still a copy of slurmstepd, with that one's variables. */
	bool awaits_exec;
};

struct step_survey {
	struct identity *identity;
	/* Its ID is 0 while there is none. */
	struct slurm_task first;
	bool has_step, has_working_step, has_stepd;
};

/* Unlike the effective one, it stays when a set-user-ID program is run. */
static bool read_real_user(pid_t pid, uid_t *user)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	const char *users = process_status_field(pid, "Uid", &status);

	if (users)
		*user = strtoul(users, NULL, 10);
	return users;
}

static bool comes_before(const struct slurm_task *a, const struct slurm_task *b)
{
	return a->is_extern != b->is_extern ? b->is_extern : a->start_ns < b->start_ns;
}

static void examine(struct step_survey *survey, struct slurm_task task, const int_vec *tasks)
{
	CLEANUP(buffer_free) struct buffer command = { 0 };
	struct process_stat stat;

	/* The user is read last: what was still root's then has not chosen its own title. */
	if (!process_stat_read(task.pid, &stat) ||
	    !process_read_file(task.pid, "cmdline", &command) ||
	    !read_real_user(task.pid, &task.user))
		return;

	struct slice number = stepd_job_number(&command);

	if (number.length && task.user == 0) {
		survey->has_stepd = true;
		if (!identity_has_job_number(survey->identity))
			name_set(survey->identity->id, number);
		return;
	}
	/* Root's placeholder in the extern step, and the helpers of plug-ins, are not the job. */
	if (!cgroup_has_member(tasks, task.pid) ||
	    (task.user == 0 && (task.is_extern || cgroup_has_member(tasks, stat.parent))))
		return;
	task.start_ns = stat.start_ns;
	task.awaits_exec = number.length || !command.bytes.count;
	if (!survey->first.pid || comes_before(&task, &survey->first))
		survey->first = task;
}

/* Under version 2, a step's tasks are in "user", and slurmstepd is beside that. */
static struct sonde_error *survey_step(struct step_survey *survey, const char *folder,
				       bool is_extern)
{
	CLEANUP(buffer_free) struct buffer user_folder = { 0 };
	CLEANUP(vec_free) int_vec all = { 0 };
	CLEANUP(vec_free) int_vec tasks = { 0 };

	buffer_printf(&user_folder, "%s/user", folder);
	TRY(buffer_check(&user_folder));
	TRY(cgroup_list_members(folder, CGROUP_PROCESSES, &all));
	TRY(cgroup_list_members(buffer_string(&user_folder), CGROUP_PROCESSES, &tasks));

	const int_vec *own = access(buffer_string(&user_folder), F_OK) == 0 ? &tasks : &all;
	size_t task_count = 0, helper_count = 0;

	vec_for_each (pid, &all) {
		size_t *count = cgroup_has_member(own, *pid) ? &task_count : &helper_count;

		if (++*count <= PROCESS_LIMIT)
			examine(survey, (struct slurm_task){ *pid, .is_extern = is_extern }, own);
	}
	return NULL;
}

static struct sonde_error *survey_child(void *context, const char *folder)
{
	struct step_survey *survey = context;
	bool is_extern = equal_string(path_last_part(folder), "step_extern");

	survey->has_step = true;
	survey->has_working_step |= !is_extern;
	return survey_step(survey, folder, is_extern);
}

/* A step has the names of its job. */
static struct sonde_error *survey_job(const struct names_search *search, struct step_survey *survey)
{
	size_t length = *search->identity->step
				? (size_t)(path_last_part(search->folder) - 1 - search->folder)
				: strlen(search->folder);
	CLEANUP(freep) char *folder = strndup(search->folder, length);

	if (!folder)
		return error_no_memory();
	TRY(cgroup_visit_children(folder, survey_child, survey));
	return survey->has_step ? NULL : survey_step(survey, folder, false);
}

/* Version 1 has the user in the path. */
static void find_user(const struct names_search *search, const struct slurm_task *first)
{
	static const char prefix[] = "/uid_";
	const char *part = strstr(search->path, prefix);

	if (*search->identity->user)
		return;
	if (part)
		user_names_find(search->users, strtoul(part + strlen(prefix), NULL, 10),
				search->identity->user);
	else if (first->pid)
		user_names_find(search->users, first->user, search->identity->user);
}

static struct sonde_error *read_prologue_account(struct names_search *search)
{
	CLEANUP(buffer_free) struct buffer account = { 0 };
	struct identity *identity = search->identity;

	search->status = NAMES_COMING;
	TRY(machine_read(search->machine, &account, ACCOUNTS_FOLDER "/%s", identity->id));
	if (name_set(identity->account, slice_of(buffer_string(&account))))
		search->status = NAMES_COMPLETE;
	return NULL;
}

static struct sonde_error *read_task_account(struct names_search *search,
					     const struct slurm_task *task)
{
	CLEANUP(buffer_free) struct buffer environment = { 0 };

	if (!task->pid || task->awaits_exec) {
		search->status = NAMES_COMING;
		return NULL;
	}

	struct sonde_error *error = allow_gone(cgroup_read_environment(task->pid, &environment));

	if (error && sonde_error_code(error) == SONDE_ERROR_PERMISSION)
		search->status = NAMES_COMPLETE;
	TRY(error);
	name_set(search->identity->account, environment_value(&environment, "SLURM_JOB_ACCOUNT"));
	/* A cluster need have no accounts. In the midst of an exec, there are no variables. */
	if (*search->identity->account || environment_value(&environment, "SLURM_JOB_ID").length)
		search->status = NAMES_COMPLETE;
	else if (!environment.bytes.count)
		search->status = NAMES_COMING;
	return NULL;
}

static struct sonde_error *find_account(struct names_search *search, const struct slurm_task *first)
{
	if (*search->identity->account) {
		search->status = NAMES_COMPLETE;
		return NULL;
	}
	if (names_folder_exists(search->machine, ACCOUNTS_FOLDER))
		return read_prologue_account(search);
	return read_task_account(search, first);
}

struct sonde_error *names_find_slurm(struct names_search *search)
{
	struct identity *identity = search->identity;
	struct step_survey survey = { identity };

	TRY(survey_job(search, &survey));
	find_user(search, &survey.first);

	struct sonde_error *error = find_account(search, &survey.first);

	if (search->status == NAMES_COMPLETE && !*identity->user)
		search->status = NAMES_COMING;
	if (search->status == NAMES_COMPLETE && !identity_has_job_number(identity))
		search->status = NAMES_MISSING;
	/* An allocation in which nothing has been started. */
	if (search->status == NAMES_COMING && survey.has_stepd && !survey.has_working_step &&
	    !survey.first.pid)
		search->status = NAMES_NOT_DUE;
	return error ? error_wrap(error, "job %s has no account", identity->id) : NULL;
}
