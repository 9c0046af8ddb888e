/* A made-up machine, replayed in full and by a replay that forgets. */
#include "support/unit.h"

#include "perfdata/build.h"
#include "record/live_replay.h"

enum {
	/* Few, so that IDs are used again. */
	MAX_TID = 60,
	PAGES = 12,
	PAGE_BYTES = 4096,
	STEPS = 30000,
};

struct made_machine {
	struct meta meta;
	struct buffer record;
	struct builder builder;
	struct replay *whole;
	struct binary_set *whole_binaries, *live_binaries;
	struct live_replay live;
	/* By TID, or 0 for one that is free. Thread 1 never exits. */
	int32_t pids[MAX_TID + 1];
	uint64_t seed;
};

static void emit(struct made_machine *machine)
{
	struct record record = record_from_header((void *)machine->record.bytes.items);
	uint64_t time_ns = machine->builder.time_ns;

	assert_ok(replay_apply(machine->whole, &record, (struct moment){ time_ns }));
	assert_ok(live_replay_apply(&machine->live, &record, time_ns));
	buffer_clear(&machine->record);
	machine->builder.time_ns += 10 * NS_PER_MS;
}

static void emit_task(struct made_machine *machine, uint32_t type, int32_t tid, int32_t parent_tid)
{
	size_t begin = build_begin(&machine->record, type, 0);

	build_u32(&machine->record, machine->pids[tid]);
	build_u32(&machine->record, machine->pids[parent_tid]);
	build_u32(&machine->record, tid);
	build_u32(&machine->record, parent_tid);
	build_u64(&machine->record, machine->builder.time_ns);
	build_end_with_origin(&machine->builder, begin, machine->pids[tid], tid);
	emit(machine);
}

static void emit_comm(struct made_machine *machine, int32_t tid, bool exec)
{
	char name[] = { (char)('a' + unit_random(&machine->seed) % 26), '\0' };

	build_comm(&machine->builder, &(struct comm_record){ machine->pids[tid], tid, name, exec });
	emit(machine);
}

static void emit_mmap(struct made_machine *machine, int32_t tid)
{
	static const char *const paths[] = { "/a", "/b", "/c", "//anon" };
	struct mmap_record mmap = { machine->pids[tid], tid, .executable = true };

	mmap.start = PAGE_BYTES * (1 + unit_random(&machine->seed) % PAGES);
	mmap.size_bytes = PAGE_BYTES * (1 + unit_random(&machine->seed) % 3);
	mmap.path = paths[unit_random(&machine->seed) % ARRAY_SIZE(paths)];
	/* Which file anonymous memory is taken for a copy of depends on more than its own past. */
	if (mmap.path[1] == '/')
		mmap.start += 2 * PAGES * PAGE_BYTES;
	build_mmap(&machine->builder, &mmap);
	emit(machine);
}

static size_t count_threads(const struct made_machine *machine, int32_t pid)
{
	size_t count = 0;

	for (int32_t tid = 1; tid <= MAX_TID; tid++)
		count += machine->pids[tid] == pid;
	return count;
}

static void take_step(struct made_machine *machine)
{
	int32_t tid = 1 + (int32_t)(unit_random(&machine->seed) % MAX_TID);
	int32_t other = 1 + (int32_t)(unit_random(&machine->seed) % MAX_TID);
	uint64_t choice = unit_random(&machine->seed) % 10;
	int32_t pid = machine->pids[tid];

	if (!pid) {
		if (count_threads(machine, tid))
			return;
		other = machine->pids[other] ? other : 1;
		machine->pids[tid] = choice < 3 ? machine->pids[other] : tid;
		emit_task(machine, PERF_RECORD_FORK, tid, other);
	} else if (choice < 2 && tid != 1) {
		emit_task(machine, PERF_RECORD_EXIT, tid, 1);
		machine->pids[tid] = 0;
	} else if (choice < 4 && tid == pid && count_threads(machine, pid) == 1) {
		emit_comm(machine, tid, true);
		/* As for a set-user-ID program. */
		if (choice == 3)
			emit_task(machine, PERF_RECORD_EXIT, tid, 1);
		emit_mmap(machine, tid);
	} else if (choice < 5) {
		emit_comm(machine, tid, false);
	} else {
		emit_mmap(machine, tid);
	}
}

static void compare_thread(const struct made_machine *machine, int32_t pid, int32_t tid)
{
	struct task expected = replay_task(machine->whole, pid, tid, MOMENT_LATEST);
	struct task found = live_replay_task(&machine->live, pid, tid);

	assert_string_equal(found.comm, expected.comm);
	for (uint64_t address = 0; address < 4 * PAGES * PAGE_BYTES; address += PAGE_BYTES) {
		const struct mapping *a = space_find(found.user_space, address);
		const struct mapping *b = space_find(expected.user_space, address);

		assert_string_equal(a ? a->dso : "", b ? b->dso : "");
		if (a && b)
			assert_int_equal(a->start - a->file_offset, b->start - b->file_offset);
	}
}

static void rebuild_and_compare(struct made_machine *machine)
{
	CLEANUP(process_news_free) struct process_news news = { 0 };

	assert_ok(live_replay_rebuild(&machine->live, &news));
	for (int32_t tid = 1; tid <= MAX_TID; tid++) {
		if (!machine->pids[tid])
			continue;
		compare_thread(machine, machine->pids[tid], tid);
		compare_thread(machine, machine->pids[tid], machine->pids[tid]);
	}
}

TEST(what_is_alive_is_as_in_the_whole_replay)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					.sample_id_all = 1 };
	struct made_machine machine = { .pids[1] = 1, .seed = 5 };

	machine.builder = (struct builder){ &machine.record, &attr, .time_ns = NS_PER_SECOND };
	assert_ok(meta_add_event(&machine.meta, &attr, "made-up"));
	assert_ok(binary_set_new(&(struct binary_options){ 0 }, &machine.whole_binaries));
	assert_ok(binary_set_new(&(struct binary_options){ 0 }, &machine.live_binaries));
	assert_ok(replay_new(&machine.meta, machine.whole_binaries, &machine.whole));
	assert_ok(live_replay_open(&machine.live, &machine.meta, machine.live_binaries));
	emit_comm(&machine, 1, true);
	for (int step = 1; step <= STEPS; step++) {
		take_step(&machine);
		if (step % 100 == 0)
			rebuild_and_compare(&machine);
	}
	assert_in_range(live_state_count(machine.live.state), 1, STEPS / 10);

	live_replay_close(&machine.live);
	replay_free(machine.whole);
	binary_set_free(machine.live_binaries);
	binary_set_free(machine.whole_binaries);
	buffer_free(&machine.record);
	meta_free(&machine.meta);
}

RUN_TESTS(cmocka_unit_test(what_is_alive_is_as_in_the_whole_replay))
