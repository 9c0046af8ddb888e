#include "exporter/continuous/sampling.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/sampler.h"
#include "collect/policy.h"
#include "exporter/continuous/sampled_cgroups.h"
#include "history/prune.h"
#include "record/session.h"

/* The predecessor must have heard of the instant before it comes. */
#define CHANGEOVER_NS (100 * NS_PER_MS)
/* A start costs about half a second of CPU time, so only new CPUs end a turn sooner than this. */
#define SHORTEST_TURN_NS (120 * NS_PER_SECOND)
#define LONGEST_TURN_NS (3600 * NS_PER_SECOND)
#define CPU_CHECK_NS NS_PER_SECOND
#define UPKEEP_NS (60 * NS_PER_SECOND)
/* In case somebody else has removed files. */
#define MEASURE_NS (3600 * NS_PER_SECOND)

enum {
	/* Higher ones search much longer, for files that are barely smaller. */
	COMPRESSION_LEVEL = 6,
	/* A ring holds the largest samples of a third of a second, within these limits. */
	RINGS_PER_SECOND = 3,
	LEAST_RING_BYTES = 512 << 10,
	MOST_RING_BYTES = 4 << 20,
	/* A turn ends when its memory has grown by this much, or by a quarter if that is more. */
	GROWTH_BYTES = 16 << 20,
	/* The size cap is approached in steps of this share, which is also the most for one file.
	 */
	CAP_STEPS = 16,
};

struct sampling {
	struct sampling_request request;
	struct sampled_cgroups *cgroups;
	struct session session;
	uint64_t started_ns;
	_Atomic uint64_t from_ns;

	/* For the thread that reads the rings. */
	struct collector collector;
	const struct sampler *sampler;
	bool has_taken_over;
	uint64_t cpus_checked_ns;

	/* For the thread that writes. */
	struct archive_owner owner;
	struct job_accounts *accounts;
	/* What the clock of each CPU had counted. */
	u64_vec counted_ns;
	uint64_t upkeep_ns, settled_bytes;
	bool has_lost_records;
};

static void tell(const struct sampling *sampling, enum trouble_kind kind, const char *text)
{
	struct sampling_message message = { kind };

	snprintf(message.text, sizeof(message.text), "%s", text);
	error_discard(fd_write_fully(sampling->request.pipe_fd, &message, sizeof(message), ""));
}

static void tell_warning(void *sampling, const char *text)
{
	tell(sampling, TROUBLE_KINDS, text);
}

static bool tell_error(const struct sampling *sampling, enum trouble_kind kind,
		       struct sonde_error *error)
{
	if (error)
		tell(sampling, kind, sonde_error_message(error));
	return error_discard(error);
}

static struct sampling *sampling_of(struct collector *collector)
{
	return container_of(collector, struct sampling, collector);
}

static struct sonde_error *collector_open(struct collector *collector,
					  const struct capture_options *options UNUSED,
					  const struct sampler *sampler, struct meta *meta,
					  struct buffer *records UNUSED)
{
	sampling_of(collector)->sampler = sampler;
	if (!(meta->events.items[0].attr.sample_type & PERF_SAMPLE_CGROUP))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"the kernel does not tell a sample's cgroup; that takes Linux 5.7");
	return NULL;
}

static struct sonde_error *collector_start(struct collector *collector)
{
	return sampled_cgroups_scan(sampling_of(collector)->cgroups);
}

static struct sonde_error *collector_follow(struct collector *collector,
					    const struct record *record)
{
	return record->type == PERF_RECORD_CGROUP
		       ? sampled_cgroups_follow(sampling_of(collector)->cgroups, record)
		       : NULL;
}

static void take_over(struct sampling *sampling)
{
	struct sampling_turn *predecessor = sampling->request.predecessor;
	uint64_t endless = TURN_ENDLESS, from_ns = clock_monotonic_ns() + CHANGEOVER_NS;

	sampling->has_taken_over = true;
	if (predecessor)
		sampling->from_ns =
			atomic_compare_exchange_strong(&predecessor->until_ns, &endless, from_ns)
				? from_ns
				: endless;
}

/* The two will need memory at once. */
static void call_successor(struct sampling_turn *turn)
{
	if (turn->wants_successor)
		return;
	malloc_trim(0);
	turn->wants_successor = true;
}

static bool has_other_cpus(const struct sampling *sampling)
{
	struct cpu_set online = { 0 };

	return !error_discard(cpu_set_online(sampling->request.options->machine, &online)) &&
	       memcmp(&online, &sampling->sampler->sampled.places.cpus, sizeof(online)) != 0;
}

static struct sonde_error *collector_poll(struct collector *collector,
					  struct buffer *records UNUSED, bool *has_enough)
{
	struct sampling *sampling = sampling_of(collector);
	struct sampling_turn *turn = sampling->request.turn;
	uint64_t now_ns = clock_monotonic_ns();

	if (!sampling->has_taken_over)
		take_over(sampling);
	if (now_ns - sampling->cpus_checked_ns >= CPU_CHECK_NS) {
		sampling->cpus_checked_ns = now_ns;
		if (has_other_cpus(sampling))
			call_successor(turn);
	}
	*has_enough |= now_ns >= turn->until_ns;
	return NULL;
}

static struct sonde_error *collector_finish(struct collector *collector UNUSED,
					    struct buffer *records UNUSED)
{
	return NULL;
}

static void collector_close(struct collector *collector UNUSED)
{
}

static bool keeps_sample(struct collector *collector, uint64_t time_ns)
{
	const struct sampling *sampling = sampling_of(collector);

	return time_ns >= sampling->from_ns && time_ns < sampling->request.turn->until_ns;
}

static bool wants_cgroup(struct collector *collector, uint64_t id)
{
	return sampled_cgroups_may_want(sampling_of(collector)->cgroups, id);
}

static struct sonde_error *find_cgroup(struct archive_owner *owner, uint64_t id,
				       struct archive_cgroup *cgroup)
{
	return sampled_cgroups_find(container_of(owner, struct sampling, owner)->cgroups, id,
				    cgroup);
}

static void count_sample(struct archive_owner *owner, const char *cgroup,
			 const struct sample *sample)
{
	job_accounts_add_sample(container_of(owner, struct sampling, owner)->accounts, cgroup,
				sample->origin.time_ns, sample->period);
}

/* Before and after its turn, the samples are another's. */
static struct sonde_error *find_shortfalls(struct archive_owner *owner, uint64_t now_ns,
					   archive_shortfall_vec *shortfalls)
{
	struct sampling *sampling = container_of(owner, struct sampling, owner);
	uint64_t until_ns = sampling->request.turn->until_ns;

	if (now_ns <= sampling->from_ns)
		return NULL;
	TRY(sampled_cgroups_open_accounts(sampling->cgroups));
	return job_accounts_review(sampling->accounts, MIN(now_ns, until_ns), shortfalls);
}

static struct sonde_error *hold_to_cap(const struct sampling *sampling,
				       const struct prune_request *request,
				       struct prune_tally *tally)
{
	struct continuous_shared *shared = sampling->request.shared;
	uint64_t cap_bytes = sampling->request.options->settings.max_size_bytes;
	uint64_t step_bytes = cap_bytes / CAP_STEPS, now_ns = clock_monotonic_ns();
	uint64_t room_bytes = shared->health.room_bytes;

	if (shared->measured_ns && now_ns - shared->measured_ns < MEASURE_NS &&
	    room_bytes <= cap_bytes - step_bytes)
		return NULL;

	struct sonde_error *error =
		prune_to_size(request, cap_bytes - 2 * step_bytes,
			      clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND, tally, &room_bytes);

	shared->health.room_bytes = room_bytes;
	shared->measured_ns = now_ns;
	return error;
}

static void prune(const struct sampling *sampling, bool with_expiry)
{
	const struct continuous_options *options = sampling->request.options;
	struct continuous_shared *shared = sampling->request.shared;
	struct continuous_health *health = &shared->health;
	struct prune_request request = { options->settings.folder, options->host,
					 options->settings.awaits_pushing };
	struct prune_window window = { shared->keep_from_s, shared->keep_until_s };
	struct prune_tally tally = { 0 };

	if (with_expiry) {
		tell_error(sampling, TROUBLE_PRUNING, prune_expired(&request, window, &tally));
		health->room_bytes -= MIN(tally.removed_bytes, health->room_bytes);
	}
	tell_error(sampling, TROUBLE_PRUNING, hold_to_cap(sampling, &request, &tally));
	health->removed_files += tally.removed_files;
	health->unpushed_files += tally.unpushed_files;
	if (tally.unpushed_files)
		tell(sampling, TROUBLE_PRUNING,
		     "files were removed before they had been pushed, to keep within --max-size");
}

/* A CPU that goes offline loses its event for good, even if it is back before that is noticed. */
static bool has_dead_clock(struct sampling *sampling)
{
	const int_vec *fds = &sampling->sampler->sampled.fds.fds;
	bool is_dead = false;

	if (error_discard(vec_resize(&sampling->counted_ns, fds->count)))
		return false;
	for (size_t i = 0; i < fds->count; i++) {
		uint64_t reading[3];

		if (read(fds->items[i], reading, sizeof(reading)) < (ssize_t)sizeof(*reading))
			continue;
		is_dead |= reading[0] == sampling->counted_ns.items[i];
		sampling->counted_ns.items[i] = reading[0];
	}
	return is_dead;
}

static uint64_t read_resident_bytes(void)
{
	CLEANUP(buffer_free) struct buffer sizes = { 0 };

	error_discard(file_read_attribute(&sizes, "/proc/self/statm"));
	return strtoull(strchrnul(buffer_string(&sizes), ' '), NULL, 10) * getpagesize();
}

/* Lost records may have told of mappings, which a successor finds in /proc. */
static bool is_worn(struct sampling *sampling, uint64_t age_ns)
{
	if (age_ns < SHORTEST_TURN_NS / 2)
		return false;

	uint64_t resident_bytes = read_resident_bytes();
	uint64_t settled_bytes = sampling->settled_bytes =
		sampling->settled_bytes ?: resident_bytes;

	return age_ns >= SHORTEST_TURN_NS &&
	       (age_ns >= LONGEST_TURN_NS || sampling->has_lost_records ||
		resident_bytes > settled_bytes + MAX(settled_bytes / 4, GROWTH_BYTES) ||
		capture_is_burdened(sampling->session.local.capture));
}

static void report(struct archive_owner *owner, const struct archive_news *news)
{
	struct sampling *sampling = container_of(owner, struct sampling, owner);
	struct continuous_health *health = &sampling->request.shared->health;
	struct sampling_turn *turn = sampling->request.turn;
	uint64_t now_ns = clock_monotonic_ns();
	bool is_upkeep_due = now_ns >= sampling->upkeep_ns;

	health->written_samples += news->written_samples;
	health->written_bytes += news->written_bytes;
	health->room_bytes += news->added_room_bytes;
	health->lost_records += news->lost_records;
	health->unwritten_samples += news->unwritten_samples;
	sampling->has_lost_records |= news->lost_records > 0;
	if (!tell_error(sampling, TROUBLE_WRITING, news->failure))
		health->success_wall_ns = clock_read_ns(CLOCK_REALTIME);
	if (turn->until_ns != TURN_ENDLESS)
		return;
	prune(sampling, is_upkeep_due);
	if (is_upkeep_due) {
		sampling->upkeep_ns = now_ns + UPKEEP_NS;
		tell_error(sampling, TROUBLE_SAMPLING, sampled_cgroups_sweep(sampling->cgroups));
	}
	if (has_dead_clock(sampling) || is_worn(sampling, now_ns - sampling->started_ns))
		call_successor(turn);
	turn->beat_ns = now_ns;
}

static uint64_t choose_ring_bytes(uint64_t frequency_hz)
{
	uint64_t size_bytes = LEAST_RING_BYTES;

	while (size_bytes < MOST_RING_BYTES &&
	       size_bytes * RINGS_PER_SECOND < frequency_hz * RING_MAX_RECORD_BYTES)
		size_bytes *= 2;
	return size_bytes;
}

/* The clock needs none of the hardware's counters, which the jobs' own events may all be using. */
static struct sonde_error *make_plan(const struct continuous_options *options, struct notes *notes,
				     struct plan *plan)
{
	static const char *clock[] = { "cpu-clock" };
	struct event_wishes wishes = {
		{ clock, 1 },
		.sampling = { options->settings.frequency_hz, .extra_fields = PERF_SAMPLE_CGROUP },
	};

	*plan = (struct plan){ .scope.all_cpus = true,
			       .ring_bytes = choose_ring_bytes(options->settings.frequency_hz),
			       .compression_level = COMPRESSION_LEVEL,
			       .is_background = true };
	TRY(policy_for_profile(plan, &wishes, options->machine, notes));
	plan->events.events.items[0].attr.exclude_idle = true;
	/* Small rings need not cut the stacks short, at so low a rate. */
	plan->events.events.items[0].may_shrink_copy = false;
	return NULL;
}

static struct sonde_error *record(struct sampling *sampling, struct plan *plan, struct notes *notes)
{
	const struct continuous_options *options = sampling->request.options;
	struct target target = { *options->machine };
	const char *root = options->hierarchies->roots[0];

	TRY(job_accounts_new(root, options->machine, NS_PER_SECOND / options->settings.frequency_hz,
			     &sampling->accounts));
	TRY(sampled_cgroups_new(root, options->selection, options->machine, sampling->accounts,
				&sampling->cgroups));
	TRY(make_plan(options, notes, plan));

	struct sonde_error *error =
		session_open(&sampling->session,
			     &(struct session_options){ plan, &target, .notes = notes,
							.is_assessed_later = true,
							.collector = &sampling->collector,
							.flight.archive = &sampling->owner })
			?: session_run(&sampling->session);

	session_close(&sampling->session);
	return error;
}

bool sampling_run(const struct sampling_request *request)
{
	const struct continuous_options *options = request->options;
	struct sampling sampling = {
		*request,
		.started_ns = clock_monotonic_ns(),
		.collector = { collector_open, collector_start, collector_follow, collector_poll,
			       collector_finish, collector_close, .keeps_sample = keeps_sample,
			       .wants_cgroup = wants_cgroup },
		.from_ns = request->predecessor ? TURN_ENDLESS : 0,
		.owner = { options->settings.folder, options->host,
			   options->settings.max_size_bytes / CAP_STEPS, find_cgroup, count_sample,
			   find_shortfalls, report },
	};
	CLEANUP(notes_free)
	struct notes notes = { tell_warning, .context = &sampling,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	CLEANUP(plan_free) struct plan plan = { 0 };
	struct sonde_error *error = record(&sampling, &plan, &notes);

	sampled_cgroups_free(sampling.cgroups);
	job_accounts_free(sampling.accounts);
	vec_free(&sampling.counted_ns);
	return !error || !tell_error(&sampling, TROUBLE_SAMPLING,
				     error_wrap(error, "cannot sample for --profile-dir"));
}
