#include "exporter/jobs.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "exporter/estimate.h"
#include "exporter/job_series.h"
#include "exporter/sharing_policy.h"

/* A job is looked at soon after a task has entered it, and then less and less often. */
#define FIRST_CHECK_NS (50 * NS_PER_MS)
#define RAREST_CHECK_NS (10 * NS_PER_SECOND)
#define UPKEEP_NS NS_PER_SECOND

enum {
	/* For connections, profiles and the files that are read on the way. */
	SPARE_DESCRIPTORS = 256
};

struct job {
	/* The first hierarchy that has the cgroup is the one that is counted. */
	bool is_in[HIERARCHY_LIMIT];
	/* Null while it is not counted. */
	struct meter *meter;
	struct job_series series;
	bool opts_out, has_required_variable;
	uint64_t check_ns, check_gap_ns;
	char path[];
};

DEFINE_MAP(job_map, const char *, struct job *, hash_string, equal_string)

struct jobs {
	struct jobs_options options;
	struct meter_context meters;
	struct job_map by_path;
	struct job_tables tables;
	struct user_names users;
	reading_vec gains;
	struct cpu_set online_cpus;
	size_t opted_out_count;
	struct sharing_policy policy;
	/* When the first job is due, and when the rest of the upkeep is. */
	uint64_t check_ns, upkeep_ns;
};

static bool report(const struct jobs *jobs, enum trouble_kind kind, struct sonde_error *error)
{
	return trouble_report(jobs->options.troubles, kind, error);
}

static size_t hierarchy_of(const struct job *job)
{
	size_t hierarchy = 0;

	while (hierarchy < HIERARCHY_LIMIT && !job->is_in[hierarchy])
		hierarchy++;
	return hierarchy;
}

/* Discovery has opened it, so it fits. */
static void find_folder(const struct jobs *jobs, const struct job *job, char folder[PATH_MAX])
{
	snprintf(folder, PATH_MAX, "%s%s", jobs->options.hierarchies->roots[hierarchy_of(job)],
		 job->path);
}

static void collect(struct jobs *jobs, struct job *job)
{
	if (job->meter && !report(jobs, TROUBLE_READ, meter_read(job->meter, jobs->gains.items)))
		job_series_add(&job->series, jobs->gains.items);
}

static void collect_last(struct jobs *jobs, struct job *job)
{
	if (job->meter)
		report(jobs, TROUBLE_READ, meter_flush(job->meter));
	collect(jobs, job);
}

static void stop_counting(struct jobs *jobs, struct job *job)
{
	collect_last(jobs, job);
	if (job->meter)
		meter_free(TAKE(job->meter));
}

enum method jobs_method(const struct jobs *jobs)
{
	return jobs->meters.sharing ? METHOD_SHARED : MAX(jobs->options.method, METHOD_CGROUP);
}

static struct sonde_error *replace_meter(struct jobs *jobs, struct job *job, const char *folder)
{
	enum method method = hierarchy_of(job) == 0 ? jobs_method(jobs) : METHOD_PROCESSES;
	CLEANUP(meter_freep) struct meter *meter = NULL;

	/* A leader has room for only so many cgroups. */
	if (method != METHOD_SHARED ||
	    error_discard(meter_open(&jobs->meters, method, folder, &meter)))
		TRY(meter_open(&jobs->meters, MAX(method, METHOD_CGROUP), folder, &meter));
	collect_last(jobs, job);
	TRY(meter_start(meter));
	meter_freep(&job->meter);
	job->meter = TAKE(meter);
	job_series_set_state(&job->series, meter_method(job->meter));
	return NULL;
}

/* Starts counting, or starts over. After a failure, the job's next check tries again. */
static void count_anew(struct jobs *jobs, struct job *job)
{
	char folder[PATH_MAX];

	find_folder(jobs, job, folder);

	struct sonde_error *error = replace_meter(jobs, job, folder);
	if (!error)
		return;
	stop_counting(jobs, job);
	if (access(folder, F_OK) < 0) {
		sonde_error_free(error);
		return;
	}
	job_series_set_state(&job->series, STATE_FAILED);
	report(jobs, TROUBLE_OPEN, error_wrap(error, "cannot count %s", job->path));
}

static void schedule_check(struct jobs *jobs, struct job *job, uint64_t gap_ns)
{
	job->check_gap_ns = gap_ns;
	job->check_ns = clock_monotonic_ns() + gap_ns;
	jobs->check_ns = MIN(jobs->check_ns, job->check_ns);
}

static void ask_wishes(struct jobs *jobs, struct job *job)
{
	const struct selection *selection = jobs->options.selection;
	struct job_wishes wishes;
	char folder[PATH_MAX];

	find_folder(jobs, job, folder);
	report(jobs, TROUBLE_ENVIRONMENT, selection_ask_job(selection, folder, &wishes));
	jobs->opted_out_count += wishes.opts_out - job->opts_out;
	job->opts_out = wishes.opts_out;
	job->has_required_variable |=
		wishes.has_required_variable || !selection->required_variables.count;
}

static void check_job(struct jobs *jobs, struct job *job)
{
	schedule_check(jobs, job, MIN(MAX(2 * job->check_gap_ns, FIRST_CHECK_NS), RAREST_CHECK_NS));
	ask_wishes(jobs, job);

	if (job->opts_out || !job->has_required_variable) {
		stop_counting(jobs, job);
		job_series_set_state(&job->series,
				     job->opts_out ? STATE_OPTED_OUT : STATE_LACKS_VARIABLE);
	} else if (!job->meter || meter_is_stale(job->meter)) {
		count_anew(jobs, job);
		/* A thread that started meanwhile may have inherited nothing. */
		if (job->meter && meter_is_stale(job->meter))
			schedule_check(jobs, job, FIRST_CHECK_NS);
	}
	/* Last, so that counting does not wait for it. */
	job_series_review(&job->series);
}

static void job_free(struct job *job)
{
	meter_freep(&job->meter);
	job_series_free(&job->series);
	free(job);
}

DEFINE_CLEANUP(struct job, job_free)

static struct sonde_error *add_if_wanted(struct jobs *jobs, size_t hierarchy, const char *path)
{
	struct identity identity;

	identity_from_path(path, &identity);
	if (!selection_counts(jobs->options.selection, path, &identity))
		return NULL;

	CLEANUP(job_freep) struct job *job = calloc(1, sizeof(*job) + strlen(path) + 1);
	if (!job)
		return error_no_memory();
	strcpy(job->path, path);
	job->is_in[hierarchy] = true;

	struct names_request names = { jobs->options.machine,
				       jobs->options.hierarchies->roots[hierarchy], job->path,
				       &jobs->users };

	TRY(job_series_open(&job->series, &jobs->tables, &names, &identity));
	TRY(job_map_set(&jobs->by_path, job->path, job));
	check_job(jobs, TAKE(job));
	return NULL;
}

static void on_change(void *context, size_t hierarchy, const char *path, bool exists)
{
	struct jobs *jobs = context;
	struct job **found = job_map_find(&jobs->by_path, path);

	if (!found) {
		if (exists)
			report(jobs, TROUBLE_DISCOVERY, add_if_wanted(jobs, hierarchy, path));
		return;
	}

	struct job *job = *found;
	size_t counted = hierarchy_of(job);

	job->is_in[hierarchy] = exists;
	if (hierarchy_of(job) == HIERARCHY_LIMIT) {
		stop_counting(jobs, job);
		job_series_finish(&job->series);
		jobs->opted_out_count -= job->opts_out;
		job_map_remove(&jobs->by_path, path);
		job_free(job);
	} else if (hierarchy_of(job) != counted && job->meter) {
		count_anew(jobs, job);
	}
}

static void on_entry(void *context, const char *path)
{
	struct jobs *jobs = context;
	struct job **found = job_map_find(&jobs->by_path, path);

	if (!found)
		return;

	struct job *job = *found;
	uint64_t check_ns = job->check_ns;

	if (job->meter && meter_is_stale(job->meter))
		count_anew(jobs, job);
	job_series_expect_names(&job->series);
	/* The task's variables are there only after its exec. A stream of tasks delays nothing. */
	schedule_check(jobs, job, FIRST_CHECK_NS);
	job->check_ns = MIN(job->check_ns, check_ns);
}

struct discovery_listener jobs_listener(struct jobs *jobs)
{
	return (struct discovery_listener){ on_change, on_entry, jobs };
}

static void check_due_jobs(struct jobs *jobs, uint64_t now_ns)
{
	jobs->check_ns = UINT64_MAX;
	map_for_each (entry, &jobs->by_path) {
		if (entry->value->check_ns <= now_ns)
			check_job(jobs, entry->value);
		jobs->check_ns = MIN(jobs->check_ns, entry->value->check_ns);
	}
	jobs->check_ns = MAX(jobs->check_ns, now_ns + FIRST_CHECK_NS);
}

/* Those of @best, and of the methods after it up to METHOD_CGROUP. */
static void replace_meters(struct jobs *jobs, enum method best)
{
	map_for_each (entry, &jobs->by_path) {
		const struct meter *meter = entry->value->meter;

		if (meter && meter_method(meter) >= best && meter_method(meter) <= METHOD_CGROUP)
			count_anew(jobs, entry->value);
	}
}

/* Cgroup events are opened on each CPU, and one that goes offline loses them for good. */
static void follow_cpus(struct jobs *jobs)
{
	struct cpu_set online = { 0 };

	if (jobs_method(jobs) == METHOD_PROCESSES ||
	    report(jobs, TROUBLE_OPEN, cpu_set_online(jobs->options.machine, &online)) ||
	    memcmp(&online, &jobs->online_cpus, sizeof(online)) == 0)
		return;
	jobs->online_cpus = online;
	replace_meters(jobs, METHOD_CGROUP);
}

/*
 * Shared counters occupy the hardware whatever runs, and cgroup events only while their cgroups do.
 * So for as long as any job has opted out, the exporter holds no shared set of its own.
 */
static void review_sharing(struct jobs *jobs)
{
	struct sharing *next;

	if (jobs->options.method != METHOD_SHARED ||
	    !sharing_policy_review(&jobs->policy, jobs->meters.sharing, jobs->opted_out_count,
				   &next))
		return;

	CLEANUP(sharing_stopp) struct sharing *previous = jobs->meters.sharing;

	jobs->meters.sharing = next;
	replace_meters(jobs, METHOD_SHARED);
}

bool jobs_hold_second_set(const struct jobs *jobs)
{
	return jobs->meters.sharing && jobs->policy.has_rival;
}

size_t jobs_awaiting_names(const struct jobs *jobs)
{
	return jobs->tables.held_count;
}

static void flush_sharing(const struct jobs *jobs)
{
	if (jobs->meters.sharing)
		report(jobs, TROUBLE_READ,
		       share_client_flush(sharing_client(jobs->meters.sharing)));
}

static void expire_series(struct jobs *jobs)
{
	series_table_expire(&jobs->tables.ceems, jobs->options.grace_ns);
	if (series_table_expire(&jobs->tables.own, jobs->options.grace_ns))
		malloc_trim(0);
}

uint64_t jobs_keep_up(struct jobs *jobs)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (now_ns >= jobs->check_ns)
		check_due_jobs(jobs, now_ns);
	review_sharing(jobs);
	if (now_ns >= jobs->upkeep_ns) {
		/* This bounds what a leader's death can cost. */
		flush_sharing(jobs);
		follow_cpus(jobs);
		expire_series(jobs);
		jobs->upkeep_ns = now_ns + UPKEEP_NS;
	}
	return MIN(jobs->check_ns, jobs->upkeep_ns);
}

void jobs_read(struct jobs *jobs)
{
	series_table_mark(&jobs->tables.own);
	sharing_policy_hurry(&jobs->policy);
	review_sharing(jobs);
	flush_sharing(jobs);
	map_for_each (entry, &jobs->by_path) {
		job_series_review(&entry->value->series);
		collect(jobs, entry->value);
	}
}

const struct series_table *jobs_series(const struct jobs *jobs)
{
	return &jobs->tables.own;
}

const struct series_table *jobs_ceems_series(const struct jobs *jobs)
{
	return &jobs->tables.ceems;
}

void jobs_free(struct jobs *jobs)
{
	map_for_each (entry, &jobs->by_path)
		job_free(entry->value);
	job_map_free(&jobs->by_path);
	sharing_stopp(&jobs->meters.sharing);
	series_table_free(&jobs->tables.own);
	series_table_free(&jobs->tables.ceems);
	user_names_free(&jobs->users);
	vec_free(&jobs->gains);
	free(jobs);
}

/* Raises the limit on open files as far as it goes, and returns the part that is for counters. */
static int claim_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		limit.rlim_cur = limit.rlim_max;

	int count = MIN(limit.rlim_cur, INT_MAX);
	return count - MIN(SPARE_DESCRIPTORS, count / 2);
}

struct sonde_error *jobs_new(const struct jobs_options *options, struct jobs **jobs)
{
	CLEANUP(jobs_freep) struct jobs *made = calloc(1, sizeof(*made));
	size_t event_count = options->events->requests.count;

	if (!made)
		return error_no_memory();
	made->options = *options;
	made->meters = (struct meter_context){ &options->events->list, options->machine,
					       claim_descriptors() };
	made->policy = (struct sharing_policy){ options->events, options->machine,
						options->troubles, options->epoll_fd };
	made->tables.ceems_hostname = options->ceems_hostname;
	made->tables.troubles = options->troubles;
	series_table_init(&made->tables.own, event_count);
	series_table_init(&made->tables.ceems, event_count);
	TRY(vec_resize(&made->gains, event_count));
	if (options->method == METHOD_SHARED) {
		struct sonde_error *error =
			sharing_policy_start(&made->policy, &made->meters.sharing);

		if (error && options->insists_on_method)
			return error;
		if (error)
			notes_demote(options->notes,
				     error_wrap(error, "counting by cgroup events"));
	}
	follow_cpus(made);
	*jobs = TAKE(made);
	return NULL;
}
