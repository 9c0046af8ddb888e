#include "views/c2c/sharing.h"

/* A line is of one kind if that has this many times the evidence of the other. */
enum {
	CLEAR_MAJORITY = 4
};

/* As much of a set of threads as it takes to tell whether it has any but a given one. */
struct party {
	bool has_any;
	bool has_several;
	int64_t first;
};

struct parties {
	struct party writers;
	struct party users;
};

static void party_add(struct party *party, int64_t thread)
{
	if (!party->has_any)
		*party = (struct party){ .has_any = true, .first = thread };
	party->has_several |= thread != party->first;
}

static bool party_has_other(struct party party, int64_t thread)
{
	return party.has_several || (party.has_any && party.first != thread);
}

/* Each CPU's idle thread has the id 0. */
static int64_t thread_of(const struct memory_sample *sample, const struct task *tasks)
{
	return tasks[sample->task].tid ?: INT64_MIN + sample->cpu;
}

static struct parties find_parties(const struct memory_sample *sample,
				   const struct memory_sample *end, const struct task *tasks)
{
	struct parties parties = { 0 };

	for (; sample < end; sample++) {
		struct data_source source = sample->source;

		party_add(&parties.users, thread_of(sample, tasks));
		/* A locked instruction writes, though it is sampled as a load. */
		if (source.operation == OPERATION_STORE || source.is_locked)
			party_add(&parties.writers, thread_of(sample, tasks));
	}
	return parties;
}

/* Some other thread took the line from @thread: did it want this offset, or another? */
static void weigh_load(struct line_sharing *sharing, int64_t thread, struct parties at_offset,
		       struct parties on_line)
{
	bool knows_writer = party_has_other(on_line.writers, thread);

	if (party_has_other(knows_writer ? at_offset.writers : at_offset.users, thread))
		sharing->true_loads++;
	else if (party_has_other(on_line.users, thread))
		sharing->false_loads++;
}

static enum sharing_kind verdict(const struct line_sharing *sharing)
{
	if (!sharing->true_loads && !sharing->false_loads)
		return SHARING_UNKNOWN;
	if (sharing->true_loads >= CLEAR_MAJORITY * sharing->false_loads)
		return SHARING_TRUE;
	return sharing->false_loads >= CLEAR_MAJORITY * sharing->true_loads ? SHARING_FALSE
									    : SHARING_MIXED;
}

struct line_sharing sharing_judge(const struct memory_sample *line, size_t count,
				  const struct task *tasks)
{
	const struct memory_sample *end = line + count, *past = line;
	struct parties on_line = find_parties(line, end, tasks), at_offset = { 0 };
	struct line_sharing sharing = { .is_guess = !on_line.writers.has_any };

	for (const struct memory_sample *sample = line; sample < end; sample++) {
		if (sample == past) {
			while (past < end && past->data.offset == sample->data.offset)
				past++;
			at_offset = find_parties(sample, past, tasks);
		}
		if (c2c_transfer_of(sample->source) != TRANSFER_NONE)
			weigh_load(&sharing, thread_of(sample, tasks), at_offset, on_line);
	}
	sharing.kind = verdict(&sharing);
	return sharing;
}

const char *sharing_name(enum sharing_kind kind)
{
	static const char *const names[] = { "unknown", "false", "true", "mixed" };

	return names[kind];
}
