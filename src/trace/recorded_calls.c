#include "trace/recorded_calls.h"

#include "perfdata/intel_pt.h"
#include "trace/pt/decode.h"

/* Passes records on, with a mark for each call of a trigger in its place among them. */
struct marking {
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

static struct sonde_error *mark_until(struct marking *marking, uint64_t time_ns)
{
	struct branch mark;

	for (; marking->next_fact < marking->meta->facts.count; marking->next_fact++) {
		if (!parse_trigger(&marking->meta->facts.items[marking->next_fact], &mark))
			continue;
		if (mark.time > time_ns)
			break;
		TRY(branch_send(marking->sink, &mark));
	}
	return NULL;
}

static struct sonde_error *take(void *context, const struct branch *branch)
{
	struct marking *marking = context;

	TRY(mark_until(marking, branch->time));
	return branch_send(marking->sink, branch);
}

struct sonde_error *recorded_calls_send(struct recording *recording,
					const struct call_options *options,
					const struct branch_sink *sink)
{
	struct marking marking = { sink, recording->meta };
	const struct branch_sink marked = { take, &marking, sink->functions };

	if (intel_pt_find_event(recording->meta))
		TRY(pt_decode(recording, &(struct pt_options){ .jobs = options->jobs }, &marked));
	else
		TRY(sampled_stacks_send(recording, options, &marked));
	return mark_until(&marking, UINT64_MAX);
}
