/* The memory of a traced process, and the breakpoints in it. The process need not be stopped. */
#pragma once

#include <sys/types.h>

#include "arch/stepping.h"
#include "base/vec.h"

struct breakpoint {
	uint64_t address;
	uint8_t original[STEPPING_MAX_TRAP_BYTES];
	bool is_planted;
};

struct tracee_memory {
	const struct arch_stepping *arch;
	int fd;
	/* Lifted ones stay listed, since a thread's hit may be reported after the lifting. */
	VEC(struct breakpoint) breakpoints;
};

/* For the program that thread @tid runs now. Close @memory even after a failure. */
MUST_CHECK struct sonde_error *tracee_memory_open(struct tracee_memory *memory, pid_t tid,
						  const struct arch_stepping *arch);
void tracee_memory_close(struct tracee_memory *memory);

/* Gives a forked process the breakpoints that its parent has now, whatever it had at the fork. */
MUST_CHECK struct sonde_error *tracee_memory_inherit(struct tracee_memory *memory,
						     const struct tracee_memory *parent);

struct step_instruction tracee_memory_instruction(const struct tracee_memory *memory,
						  uint64_t address);

MUST_CHECK struct sonde_error *tracee_memory_plant(struct tracee_memory *memory, uint64_t address);
void tracee_memory_lift(struct tracee_memory *memory, uint64_t address);
void tracee_memory_lift_all(struct tracee_memory *memory);

/* Puts the original code back for one step. Says whether a breakpoint is planted there. */
bool tracee_memory_begin_passing(struct tracee_memory *memory, uint64_t address);
/* Plants it again, unless it has been lifted meanwhile. */
MUST_CHECK struct sonde_error *tracee_memory_finish_passing(struct tracee_memory *memory,
							    uint64_t address);

/* Null if there has never been one at @address. */
struct breakpoint *tracee_memory_breakpoint(const struct tracee_memory *memory, uint64_t address);
