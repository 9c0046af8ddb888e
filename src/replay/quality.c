#include "replay/quality.h"

#include <inttypes.h>

#include "history/time_facts.h"
#include "perfdata/cpu_time.h"
#include "perfdata/file/ordered_reader.h"
#include "perfdata/phase_fact.h"
#include "perfdata/wall_clock.h"

/* A smaller share of a profile does not change what it says. */
#define NOTABLE_PERCENT 1.0

enum {
	/* So many may be taken of an interpreter before it has been noticed. */
	UNREMARKABLE_STACKS = 30
};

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

static bool lacks_user_chains(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if ((event->attr.sample_type & PERF_SAMPLE_STACK_USER) &&
		    event->attr.exclude_callchain_user)
			return true;
	return false;
}

static void warn_user_only(const struct meta *meta, struct notes *notes)
{
	uint64_t system_ns = meta_number(meta, FACT_SYSTEM_TIME);
	uint64_t user_ns = meta_number(meta, FACT_USER_TIME);
	double share = percent(system_ns, system_ns + user_ns);
	bool matters = share >= NOTABLE_PERCENT && system_ns >= NS_PER_MS;

	if (meta_number(meta, FACT_CPU_TIME))
		notes_weigh(
			notes, matters,
			"only user space was sampled, so system time is under [not sampled: kernel]");
	else if (!meta_fact(meta, FACT_SYSTEM_TIME) || meta_fact(meta, FACT_PAUSED))
		notes_warn(notes, "only user space was sampled, so system time is not shown");
	else
		notes_weigh(
			notes, matters,
			"only user space was sampled, so %.3f s of system time (%.1f%% of the CPU time) is not shown",
			(double)system_ns / NS_PER_SECOND, share);
}

static void warn_of_losses(const struct quality *quality, const struct recording *recording)
{
	uint64_t throttles =
		replay_losses(recording->replay).throttles - recording->earlier_losses.throttles;
	uint64_t late = ordered_reader_late_count(recording->ordered);
	bool is_continuous = recording->folder || meta_fact(recording->meta, FACT_IDLE_SINCE);

	if (quality->lost_samples)
		notes_warn(recording->notes,
			   "%s were lost while recording, so shares may be skewed\n%s",
			   share_of(quality->lost_samples, quality->lost_samples + quality->samples,
				    "samples")
				   .text,
			   is_continuous ? "give the exporter more CPU time, or a lower rate (-F)"
					 : "record with larger rings (-m) or at a lower rate (-F)");
	if (throttles)
		notes_warn(recording->notes,
			   "the kernel throttled sampling %" PRIu64
			   " times, so %s\n" THROTTLE_ADVICE,
			   throttles,
			   is_continuous          ? "some time is missing or under [not sampled]"
			   : quality->cpu_time_ns ? "some time is under [not sampled]"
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

void quality_warn_of_unread_stacks(struct notes *notes, uint64_t unread, uint64_t samples)
{
	if (unread > UNREMARKABLE_STACKS && unread * 10 > samples)
		notes_warn(
			notes,
			"%.1f%% of the stacks have [Python frames unknown], as their threads ran "
			"on before they could be read\n"
			"that is rare as root, and the rule for events that come very often or "
			"count switches",
			percent(unread, MAX(samples, unread)));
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
	if (!meta_fact(recording->meta, FACT_PAUSED))
		quality->own_cost_ns = meta_number(recording->meta, FACT_OWN_COST);

	warn_of_losses(quality, recording);
	if (quality->own_cost_ns)
		notes_warn(
			notes,
			"recording itself took about %.0f%% of the CPU time (%.3f s), which the profile shows as the program's\n%s",
			percent(quality->own_cost_ns, quality->cpu_time_ns),
			(double)quality->own_cost_ns / NS_PER_SECOND,
			quality->wall_clock
				? "each switch has a cost; for running time alone, record without --off-cpu"
				: "a lower rate costs less, as with -F 499; the default one rises while tasks are short");
	if (quality->throttled_cgroup && quality->throttled_ns)
		notes_warn(
			notes,
			"cgroup %s was throttled for %.3f s by its CPU quota; such time is under [preempted]",
			quality->throttled_cgroup, (double)quality->throttled_ns / NS_PER_SECOND);
	if (quality->omits_unsampled)
		notes_warn(
			notes,
			"--time leaves out [not sampled], %.1f%% of the whole recording, as it is not known when that was spent",
			100 - quality->explained_percent);
	if (quality->user_only)
		warn_user_only(recording->meta, notes);
	if (quality->unresolved_samples)
		notes_weigh(notes,
			    percent(quality->unresolved_samples, quality->samples) >=
				    NOTABLE_PERCENT,
			    "%s are unresolved: their code has no symbol%s",
			    share_of(quality->unresolved_samples, quality->samples, "samples").text,
			    quality->unresolved_cause ?: "");
	if (quality->truncated_stacks)
		notes_weigh(
			notes, truncation_matters(&quality->truncations, quality->samples),
			"%s are truncated, and sit under [truncated]\n%s",
			share_of(quality->truncated_stacks, quality->samples, "stacks").text,
			truncation_advise(&quality->truncations, lacks_user_chains(recording->meta))
				.text);
	quality_warn_of_unread_stacks(notes, meta_number(recording->meta, FACT_UNREAD_STACKS),
				      quality->samples);
	if (quality_lacks_frame_pointers(quality))
		notes_warn(
			notes,
			"the program seems to lack frame pointers: %s have no caller, and others may stop short too\n"
			"'sonde record' needs none by default\nor build with " FRAME_POINTER_FLAGS,
			share_of(quality->callerless_stacks, quality->judged_stacks,
				 "stacks in user space")
				.text);
	quality->warnings.count = 0;
	return notes_list(notes, &quality->warnings);
}

void quality_add(struct quality *sum, const struct quality *part)
{
	sum->samples += part->samples;
	sum->truncated_stacks += part->truncated_stacks;
	for (size_t cause = 0; cause < TRUNCATION_COUNT; cause++)
		sum->truncations.stacks[cause] += part->truncations.stacks[cause];
	sum->judged_stacks += part->judged_stacks;
	sum->callerless_stacks += part->callerless_stacks;
	sum->unresolved_samples += part->unresolved_samples;
	sum->stray_samples += part->stray_samples;
	sum->omits_unsampled |= part->omits_unsampled;
}

void quality_free(struct quality *quality)
{
	vec_free(&quality->warnings);
}
