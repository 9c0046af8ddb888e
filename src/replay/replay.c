#include "replay/replay.h"

#include "replay/replay_state.h"

enum {
	IDLE_TID = 0,
	/* Each event that tracks tasks reports a fork, with its own reading of the clock. */
	SAME_FORK_NS = 1000000,
};

static struct sonde_error *set_comm(struct replay *replay, int32_t tid, const char *name,
				    struct moment moment)
{
	TRY(intern_string(&replay->whole->strings, name, &name));
	return history_set(&replay->comms, tid, moment, name);
}

static struct sonde_error *make_replay(const struct replay *start, struct replay **result)
{
	CLEANUP(replay_freep) struct replay *replay = malloc(sizeof(*replay));

	if (!replay)
		return error_no_memory();
	*replay = *start;
	replay->whole = replay->whole ?: replay;
	TRY(set_comm(replay, IDLE_TID, "swapper", (struct moment){ 0 }));
	*result = TAKE(replay);
	return NULL;
}

struct sonde_error *replay_new(const struct meta *meta, struct binary_set *binaries,
			       struct replay **replay)
{
	return make_replay(&(struct replay){ meta, binaries }, replay);
}

struct sonde_error *replay_new_part(struct replay *whole, const struct meta *meta,
				    const struct binary_options *options, struct replay **part)
{
	return make_replay(
		&(struct replay){ meta, whole->binaries, .whole = whole, .options = options },
		part);
}

void replay_set_generation(struct replay *part, struct generation generation)
{
	part->generation = generation;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	history_free(&replay->comms);
	history_free(&replay->spaces);
	history_free(&replay->programs);
	cgroup_map_free(&replay->cgroups);
	history_free(&replay->reuses);
	index_map_free(&replay->is_free);
	index_map_free(&replay->jit_users);
	token_map_free(&replay->tokens);
	build_id_map_free(&replay->build_ids);
	intern_table_free(&replay->strings);
	arena_free(&replay->arena);
	free(replay);
}

static struct sonde_error *apply_cgroup(struct replay *replay, const struct record *record)
{
	struct cgroup_record cgroup;

	TRY(record_decode_cgroup(record, &cgroup));
	TRY(intern_string(&replay->whole->strings, cgroup.path, &cgroup.path));
	return cgroup_map_set(&replay->cgroups, cgroup.id, cgroup.path);
}

static struct sonde_error *set_program(struct replay *replay, int32_t pid, struct program_run run,
				       struct moment moment)
{
	const struct program_run *kept = arena_copy(&replay->arena, &run, sizeof(run));

	return kept ? history_set(&replay->programs, pid, moment, kept) : error_no_memory();
}

static struct sonde_error *apply_comm(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct comm_record comm;

	TRY(record_decode_comm(record, &comm));
	if (comm.exec && !replay->first_program)
		TRY(intern_string(&replay->whole->strings, comm.name, &replay->first_program));
	if (comm.exec) {
		TRY(history_set(&replay->spaces, comm.pid, moment, NULL));
		TRY(set_program(replay, comm.pid, (struct program_run){ comm.pid, moment.time_ns },
				moment));
	}
	return set_comm(replay, comm.tid, comm.name, moment);
}

static uint16_t generation_at(const struct replay *replay, int32_t id, struct moment moment)
{
	const uint16_t *generation = history_get(&replay->reuses, id, moment);

	return generation ? *generation : 0;
}

/* The thread keeps its name and mappings, since it is still sampled after this record. */
static struct sonde_error *apply_exit(struct replay *replay, const struct record *record)
{
	struct task_record exit;

	TRY(record_decode_task(record, &exit));
	return index_map_set(&replay->is_free, (uint32_t)exit.tid, true);
}

/*
 * A thread that starts while the recorder lists the running ones is announced twice, the first
 * time with no time, and is one thread. Otherwise a second fork tells even if the exit was lost.
 */
static struct sonde_error *note_reuse(struct replay *replay, int32_t tid, struct moment moment)
{
	uint32_t *is_free = index_map_find(&replay->is_free, (uint32_t)tid);
	uint64_t named_ns = history_last_change_ns(&replay->comms, tid);

	if (is_free && *is_free)
		*is_free = false;
	else if (!named_ns || moment.time_ns < named_ns + SAME_FORK_NS)
		return NULL;

	uint16_t generation = generation_at(replay, tid, MOMENT_LATEST) + 1;
	const uint16_t *kept = arena_copy(&replay->arena, &generation, sizeof(generation));

	return kept ? history_set(&replay->reuses, tid, moment, kept) : error_no_memory();
}

static struct sonde_error *apply_fork(struct replay *replay, const struct record *record,
				      struct moment moment)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC))
		TRY(note_reuse(replay, fork.tid, moment));
	TRY(history_set(&replay->comms, fork.tid, moment,
			history_get(&replay->comms, fork.parent_tid, MOMENT_LATEST)));
	if (fork.pid == fork.parent_pid || fork.pid != fork.tid)
		return NULL;

	/* That flag marks a process which ran already, and whose own mappings follow. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return history_set(&replay->spaces, fork.pid, moment, NULL);
	TRY(set_program(replay, fork.pid, replay_program(replay, fork.parent_pid, MOMENT_LATEST),
			moment));
	return replay_inherit_mappings(replay, fork.pid, fork.parent_pid, moment);
}

static struct sonde_error *apply_lost(struct replay *replay, const struct record *record)
{
	struct origin origin;
	uint64_t count;

	TRY(record_decode_lost(record, &count));
	TRY(record_decode_origin(replay->meta, record, &origin));
	/* Recorders end with each event's total, untimed, which repeats what the rings reported. */
	if (record->type == PERF_RECORD_LOST_SAMPLES && !origin.time_ns)
		replay->lost_by_event += count;
	else
		replay->losses.lost_samples += count;
	return NULL;
}

bool replay_wants(uint32_t record_type)
{
	const uint64_t wanted = 1 << PERF_RECORD_MMAP | 1 << PERF_RECORD_MMAP2 |
				1 << PERF_RECORD_KSYMBOL | 1 << PERF_RECORD_COMM |
				1 << PERF_RECORD_FORK | 1 << PERF_RECORD_EXIT |
				1 << PERF_RECORD_LOST | 1 << PERF_RECORD_LOST_SAMPLES |
				1 << PERF_RECORD_THROTTLE | 1 << PERF_RECORD_CGROUP;

	return record_type < RECORD_FIRST_USER_TYPE && (wanted >> record_type & 1);
}

struct sonde_error *replay_apply(struct replay *replay, const struct record *record,
				 struct moment moment)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return replay_apply_mmap(replay, record, moment);
	case PERF_RECORD_KSYMBOL:
		return replay_apply_ksymbol(replay, record, moment);
	case PERF_RECORD_COMM:
		return apply_comm(replay, record, moment);
	case PERF_RECORD_FORK:
		return apply_fork(replay, record, moment);
	case PERF_RECORD_EXIT:
		return apply_exit(replay, record);
	case PERF_RECORD_CGROUP:
		return apply_cgroup(replay, record);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return apply_lost(replay, record);
	case PERF_RECORD_THROTTLE:
		replay->losses.throttles++;
		return NULL;
	default:
		return NULL;
	}
}

struct task replay_task(const struct replay *replay, int32_t pid, int32_t tid, struct moment moment)
{
	struct task task = {
		.pid = pid,
		.tid = tid,
		.comm = history_get(&replay->comms, tid, moment),
		.user_space = history_get(&replay->spaces, pid, moment),
		.kernel_space = history_get(&replay->spaces, KERNEL_ID, moment),
		.tokens = replay->whole->tokens.count ? &replay->whole->tokens : NULL,
		.generation = replay->generation,
	};

	if (unlikely(replay->reuses.changes.count) && !replay->options)
		task.generation = (struct generation){ generation_at(replay, pid, moment),
						       generation_at(replay, tid, moment) };
	return task;
}

struct moment_span replay_task_span(const struct replay *replay, int32_t pid, int32_t tid,
				    struct moment moment)
{
	struct moment_span span = { .until = MOMENT_LATEST };

	history_narrow(&replay->comms, tid, moment, &span);
	history_narrow(&replay->spaces, pid, moment, &span);
	history_narrow(&replay->spaces, KERNEL_ID, moment, &span);
	history_narrow(&replay->reuses, pid, moment, &span);
	history_narrow(&replay->reuses, tid, moment, &span);
	return span;
}

const char *replay_first_comm(const struct replay *replay, int32_t tid)
{
	/* By the time that this is asked, the sample may be of another part. */
	return replay->options ? NULL : history_first(&replay->comms, tid);
}

struct program_run replay_program(const struct replay *replay, int32_t pid, struct moment moment)
{
	const struct program_run *run = history_get(&replay->programs, pid, moment);

	return run ? *run : (struct program_run){ pid };
}

const char *replay_cgroup(const struct replay *replay, uint64_t id)
{
	const char **path = cgroup_map_find(&replay->cgroups, id);

	return path ? *path : NULL;
}

const char *replay_first_program(const struct replay *replay)
{
	return replay->first_program;
}

struct binary *replay_kernel(const struct replay *replay)
{
	return replay->kernel;
}

struct losses replay_losses(const struct replay *replay)
{
	struct losses losses = replay->whole->losses;

	losses.lost_samples = MAX(losses.lost_samples, replay->lost_by_event);
	return losses;
}
