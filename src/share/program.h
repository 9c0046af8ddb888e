/* The leader's part in the kernel: the BPF program, its maps, and the events that it reads. */
#pragma once

#include "event/open.h"
#include "share/protocol.h"

struct share_program;

/* Refuses, before anything is opened, what cannot work. Call it before share_program_start(). */
MUST_CHECK struct sonde_error *share_program_check(const struct event_list *events,
						   const struct machine *machine);

/*
 * Opens the events on every CPU and starts sharing them. Fills in @board's events and CPUs. @events
 * and @machine must outlive the program.
 */
MUST_CHECK struct sonde_error *share_program_start(struct event_list *events,
						   const struct machine *machine,
						   enum when_unsupported policy,
						   struct notes *notes, struct share_board *board,
						   struct share_program **program);

void share_program_free(struct share_program *program);
DEFINE_CLEANUP(struct share_program, share_program_free)

/* Any but SHARE_FD_BOARD. None of them allows a value to be changed. */
int share_program_fd(const struct share_program *program, enum share_descriptor which);

/* Readable when share_program_answer() has something to do. */
int share_program_calls_fd(const struct share_program *program);

/* Flushes after a task has changed its cgroup, and opens events on CPUs that have come online. */
MUST_CHECK struct sonde_error *share_program_answer(struct share_program *program);

MUST_CHECK struct sonde_error *share_program_flush(struct share_program *program);

/* Starts telling seated threads when a register changes under them, unless that has been done. */
MUST_CHECK struct sonde_error *share_program_guard_registers(struct share_program *program);

MUST_CHECK struct sonde_error *share_program_add_cgroup(struct share_program *program, uint64_t id,
							uint32_t account);
void share_program_remove_cgroup(struct share_program *program, uint64_t id);

struct share_tree *share_program_tree(struct share_program *program, uint32_t index);

/* Returns whether the task has an entry. If not, @task is zeroed. */
bool share_program_get_task(const struct share_program *program, uint32_t tid,
			    struct share_task *task);

/* NOT_FOUND if the entry @existed and the task has exited since. */
MUST_CHECK struct sonde_error *share_program_set_task(struct share_program *program, uint32_t tid,
						      const struct share_task *task, bool existed);
