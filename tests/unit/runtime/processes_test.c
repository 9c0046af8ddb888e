/* Which processes run Python, whichever of their records come a round late. */
#include <sys/stat.h>

#include "support/unit.h"

#include "perfdata/build.h"
#include "perfdata/meta.h"
#include "runtime/processes.h"

#define PYTHON "/usr/bin/python3"

/* No real process has these IDs. */
enum {
	PARENT = 1 << 23,
	CHILD,
	GRANDCHILD,
	SHELL
};

enum {
	PARENTS_CODE = 0x10000000,
	CHILDS_CODE = 0x20000000
};

static const struct step {
	uint32_t type;
	int32_t pid, parent_pid;
	uint64_t start;
} story[] = {
	{ PERF_RECORD_MMAP2, PARENT, .start = PARENTS_CODE },
	{ PERF_RECORD_FORK, CHILD, PARENT },
	{ PERF_RECORD_COMM, CHILD },
	{ PERF_RECORD_MMAP2, CHILD, .start = CHILDS_CODE },
	{ PERF_RECORD_FORK, GRANDCHILD, CHILD },
	{ PERF_RECORD_FORK, SHELL, PARENT },
	{ PERF_RECORD_COMM, SHELL },
};

static const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					     .sample_id_all = 1 };

static void tell(struct runtime_processes *processes, const struct meta *meta, size_t index)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct builder builder = { &bytes, &attr, .time_ns = index + 1 };
	const struct step *step = &story[index];
	struct stat file;

	assert_int_equal(stat(PYTHON, &file), 0);
	if (step->type == PERF_RECORD_COMM)
		build_comm(&builder, &(struct comm_record){ step->pid, step->pid, "new", true });
	else if (step->type == PERF_RECORD_FORK)
		build_fork(&builder, &(struct task_record){ step->pid, step->parent_pid, step->pid,
							    step->parent_pid, builder.time_ns });
	else
		build_mmap(&builder,
			   &(struct mmap_record){ step->pid, step->pid, step->start, file.st_size,
						  .path = PYTHON, .executable = true,
						  .inode = file.st_ino });

	struct record record = record_from_header((void *)bytes.bytes.items);

	assert_ok(runtime_processes_note(processes, meta, &record));
}

static uint64_t bias_of(struct runtime_processes *processes, pid_t pid)
{
	struct runtime_process process;

	assert_true(runtime_processes_find(processes, pid, &process));
	return process.image.bias;
}

TEST(the_order_of_rings_does_not_matter)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(meta_free) struct meta meta = { 0 };

	assert_ok(meta_add_event(&meta, &attr, "made-up"));
	for (unsigned int late = 0; late < 1U << ARRAY_SIZE(story); late++) {
		struct runtime_processes *processes;

		assert_ok(runtime_processes_new(&notes, &processes));
		for (unsigned int round = 0; round < 2; round++) {
			for (size_t i = 0; i < ARRAY_SIZE(story); i++)
				if ((late >> i & 1) == round)
					tell(processes, &meta, i);
			assert_ok(
				runtime_processes_update(processes, &(struct runtime_needs){ 0 }));
		}
		assert_int_equal(bias_of(processes, CHILD) - bias_of(processes, PARENT),
				 CHILDS_CODE - PARENTS_CODE);
		assert_int_equal(bias_of(processes, GRANDCHILD), bias_of(processes, CHILD));
		assert_false(
			runtime_processes_find(processes, SHELL, &(struct runtime_process){ 0 }));
		runtime_processes_free(processes);
	}
}

RUN_TESTS(cmocka_unit_test(the_order_of_rings_does_not_matter))
