#include "analysis/recorded_calls.h"

#include "analysis/sampled_stacks.h"
#include "branch/pt/decode.h"
#include "perfdata/intel_pt.h"

/* Passes records on, with a mark for each call of a trigger in its place among them. */
struct marker {
	const struct branch_sink *sink;
	/* It gains facts as the recording is read. */
	const struct meta *meta;
	size_t next_fact;
};

static bool parse_trigger(const struct meta_fact *fact, struct branch *mark)
{
	char *rest;

	if (!equal_string(fact->key, FACT_TRIGGER))
		return false;
	*mark = (struct branch){ .kind = BRANCH_MARK, .time = strtoull(fact->value, &rest, 10) };
	mark->pid = strtol(rest, &rest, 10);
	mark->tid = strtol(rest, &rest, 10);
	mark->text = rest + 1;
	return *rest == ' ';
}

static struct sonde_error *mark_until(struct marker *marker, uint64_t time_ns)
{
	struct branch mark;

	for (; marker->next_fact < marker->meta->facts.count; marker->next_fact++) {
		if (!parse_trigger(&marker->meta->facts.items[marker->next_fact], &mark))
			continue;
		if (mark.time > time_ns)
			break;
		TRY(branch_send(marker->sink, &mark));
	}
	return NULL;
}

static struct sonde_error *take(void *context, const struct branch *branch)
{
	struct marker *marker = context;

	TRY(mark_until(marker, branch->time));
	return branch_send(marker->sink, branch);
}

struct sonde_error *recorded_calls_send(struct recording *recording, bool inline_frames,
					unsigned int jobs, const struct branch_sink *sink)
{
	struct marker marker = { sink, recording->meta };
	const struct branch_sink marking = { take, &marker, sink->functions };

	if (intel_pt_find_event(recording->meta))
		TRY(pt_decode(recording, &(struct pt_options){ .jobs = jobs }, &marking));
	else
		TRY(sampled_stacks_send(recording, inline_frames, jobs, &marking));
	return mark_until(&marker, UINT64_MAX);
}
