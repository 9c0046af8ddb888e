#include "workload/exclusive.h"

enum {
	/* Arm asks that a store follow its load within 128 bytes. */
	MAX_PATH_INSTRUCTIONS = 32,
	MAX_VISITS = 256
};

struct search {
	const struct tracee_memory *memory;
	uint64_t load;
	struct exclusive_sequence *sequence;
	unsigned int visits;
	bool has_too_many_exits;
};

unsigned int exclusive_length(const struct exclusive_sequence *sequence, uint64_t address)
{
	for (size_t i = 0; i < sequence->exit_count; i++)
		if (sequence->exits[i].address == address)
			return sequence->exits[i].instructions;
	return 0;
}

/* A breakpoint at the load itself would keep the thread from starting. */
static void add_exit(struct search *search, uint64_t address, unsigned int instructions)
{
	struct exclusive_sequence *sequence = search->sequence;

	if (address == search->load || exclusive_length(sequence, address))
		return;
	if (sequence->exit_count == EXCLUSIVE_MAX_EXITS)
		search->has_too_many_exits = true;
	else
		sequence->exits[sequence->exit_count++] =
			(struct exclusive_exit){ address, instructions };
}

/* Whether a store can follow. If so, every path that passes or misses it has been given an exit. */
static bool reaches_store(struct search *search, uint64_t address, unsigned int before)
{
	if (before == MAX_PATH_INSTRUCTIONS || search->visits++ >= MAX_VISITS)
		return false;

	struct step_instruction instruction = tracee_memory_instruction(search->memory, address);
	uint64_t next = address + instruction.size_bytes;
	uint64_t target = address + instruction.displacement;

	switch (instruction.class) {
	case STEP_STORE_EXCLUSIVE:
		add_exit(search, next, before + 1);
		return true;
	case STEP_LOAD_EXCLUSIVE:
		return !before && reaches_store(search, next, 1);
	case STEP_PLAIN:
		return reaches_store(search, next, before + 1);
	case STEP_JUMP:
		return instruction.displacement && reaches_store(search, target, before + 1);
	case STEP_CONDITIONAL: {
		bool if_not_taken = reaches_store(search, next, before + 1);
		bool if_taken = reaches_store(search, target, before + 1);

		if (if_taken != if_not_taken)
			add_exit(search, if_taken ? next : target, before + 1);
		return if_taken || if_not_taken;
	}
	default:
		return false;
	}
}

void exclusive_find(const struct tracee_memory *memory, uint64_t load,
		    struct exclusive_sequence *sequence)
{
	struct search search = { memory, load, sequence };

	sequence->exit_count = 0;
	if (!reaches_store(&search, load, 0) || search.has_too_many_exits)
		sequence->exit_count = 0;
}

struct sonde_error *exclusive_run(const struct exclusive_sequence *sequence, struct tracer *tracer,
				  struct tracee *tracee)
{
	struct tracee_memory *memory = &tracee->process->memory;

	for (size_t i = 0; i < sequence->exit_count; i++)
		TRY(tracee_memory_plant(memory, sequence->exits[i].address));
	tracee_resume(tracee, PACE_RUN);
	TRY(tracer_await(tracer, tracee));
	for (size_t i = 0; i < sequence->exit_count; i++)
		tracee_memory_lift(memory, sequence->exits[i].address);
	return NULL;
}
