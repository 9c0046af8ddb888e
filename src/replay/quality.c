#include "replay/quality.h"

#include <inttypes.h>

#include "perfdata/cpu_time.h"
#include "perfdata/file/ordered_reader.h"
#include "perfdata/wall_clock.h"

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct share {
	char text[80];
};

/* "3 of 1000 samples (0.3%)" */
static struct share share_of(uint64_t part, uint64_t whole, const char *things)
{
	double size = percent(part, whole);
	struct share share;

	snprintf(share.text, sizeof(share.text), "%" PRIu64 " of %" PRIu64 " %s (%s%.1f%%)", part,
		 whole, things, size < 0.1 ? "under " : "", MAX(size, 0.1));
	return share;
}

static bool samples_only_user_space(const struct meta *meta)
{
	bool any = false;

	vec_for_each (event, &meta->events) {
		if (meta_event_is_dummy(event))
			continue;
		if (!event->attr.exclude_kernel)
			return false;
		any = true;
	}
	return any;
}

static void warn_user_only(const struct meta *meta, struct notes *notes)
{
	uint64_t system_ns = meta_number(meta, FACT_SYSTEM_TIME);
	uint64_t user_ns = meta_number(meta, FACT_USER_TIME);

	if (meta_number(meta, FACT_CPU_TIME)) {
		notes_warn(
			notes,
			"only user space was sampled, so system time is under [not sampled: kernel]");
		return;
	}
	if (!meta_fact(meta, FACT_SYSTEM_TIME)) {
		notes_warn(notes, "only user space was sampled, so system time is not shown");
		return;
	}
	notes_warn(
		notes,
		"only user space was sampled, so %.3f s of system time (%.1f%% of the CPU time) is not shown",
		(double)system_ns / NS_PER_SECOND, percent(system_ns, system_ns + user_ns));
}

static void warn_of_losses(const struct quality *quality, const struct recording *recording)
{
	uint64_t throttles =
		replay_losses(recording->replay).throttles - recording->earlier_losses.throttles;
	uint64_t late = ordered_reader_late_count(recording->ordered);

	if (quality->lost_samples)
		notes_warn(recording->notes,
			   "%s were lost while recording, so shares may be skewed\n"
			   "record with larger rings (-m) or at a lower rate (-F)",
			   share_of(quality->lost_samples, quality->lost_samples + quality->samples,
				    "samples")
				   .text);
	if (throttles)
		notes_warn(recording->notes,
			   "the kernel throttled sampling %" PRIu64
			   " times, so %s\n" THROTTLE_ADVICE,
			   throttles,
			   quality->cpu_time_ns ? "some time is under [not sampled]"
						: "totals are too low");
	if (quality->stray_samples)
		notes_warn(recording->notes,
			   "%" PRIu64 " samples belong to no recorded event, and are left out",
			   quality->stray_samples);
	if (late)
		notes_warn(recording->notes,
			   "%" PRIu64
			   " records were too far out of order to sort, so some names may be wrong",
			   late);
}

struct sonde_error *quality_assess(struct quality *quality, const struct recording *recording)
{
	struct notes *notes = recording->notes;
	uint64_t sampled = meta_number(recording->meta, FACT_SAMPLED);

	quality->lost_samples = replay_losses(recording->replay).lost_samples -
				recording->earlier_losses.lost_samples;
	quality->partial_file = reader_is_partial(recording->reader);
	quality->user_only = samples_only_user_space(recording->meta);
	quality->wall_clock = meta_number(recording->meta, FACT_WALL_CLOCK);
	quality->throttled_cgroup = meta_fact(recording->meta, FACT_THROTTLED_CGROUP);
	quality->throttled_ns = meta_number(recording->meta, FACT_THROTTLED_TIME);
	quality->cpu_time_ns = meta_number(recording->meta, FACT_CPU_TIME);
	quality->explained_percent =
		percent(sampled, sampled + meta_number(recording->meta, FACT_UNSAMPLED));

	warn_of_losses(quality, recording);
	if (quality->throttled_cgroup && quality->throttled_ns)
		notes_warn(
			notes,
			"cgroup %s was throttled for %.3f s by its CPU quota; such time is under [preempted]",
			quality->throttled_cgroup, (double)quality->throttled_ns / NS_PER_SECOND);
	if (quality->user_only)
		warn_user_only(recording->meta, notes);
	if (quality->unresolved_samples)
		notes_warn(notes,
			   "%s are unresolved: their code has no symbol\n"
			   "a stripped library needs its debug package, such as libc6-dbg, or "
			   "DEBUGINFOD_URLS",
			   share_of(quality->unresolved_samples, quality->samples, "samples").text);
	if (quality->truncated_stacks)
		notes_warn(notes,
			   "%s are truncated, and sit under [truncated]\n"
			   "only their outer callers are missing; if they are deep, record with "
			   "--call-graph auto,65528, or raise kernel.perf_event_max_stack",
			   share_of(quality->truncated_stacks, quality->samples, "stacks").text);
	quality->warnings.count = 0;
	return notes_list(notes, &quality->warnings);
}

void quality_add(struct quality *sum, const struct quality *part)
{
	sum->samples += part->samples;
	sum->truncated_stacks += part->truncated_stacks;
	sum->unresolved_samples += part->unresolved_samples;
	sum->stray_samples += part->stray_samples;
}

void quality_free(struct quality *quality)
{
	vec_free(&quality->warnings);
}
