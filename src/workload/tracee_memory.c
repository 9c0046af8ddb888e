#include "workload/tracee_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct sonde_error *tracee_memory_open(struct tracee_memory *memory, pid_t tid,
				       const struct arch_stepping *arch)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	*memory = (struct tracee_memory){ arch, open(path, O_RDWR | O_CLOEXEC) };
	/* The end of a process that has just been killed is reported in its turn. */
	if (memory->fd < 0 && errno != ESRCH && errno != ENOENT)
		return error_os(errno, "cannot open the memory of process %d", tid);
	return NULL;
}

void tracee_memory_close(struct tracee_memory *memory)
{
	closep(&memory->fd);
	vec_free(&memory->breakpoints);
}

/* What is not mapped reads as zeros. */
static void tracee_memory_read(const struct tracee_memory *memory, uint64_t address, void *bytes,
			       size_t size_bytes)
{
	ssize_t result = pread(memory->fd, bytes, size_bytes, address);
	size_t read_bytes = MAX(result, 0);

	memset((uint8_t *)bytes + read_bytes, 0, size_bytes - read_bytes);
}

struct step_instruction tracee_memory_instruction(const struct tracee_memory *memory,
						  uint64_t address)
{
	uint8_t code[STEPPING_CODE_BYTES];

	tracee_memory_read(memory, address, code, sizeof(code));
	return memory->arch->classify(code);
}

struct breakpoint *tracee_memory_breakpoint(const struct tracee_memory *memory, uint64_t address)
{
	vec_for_each (breakpoint, &memory->breakpoints)
		if (breakpoint->address == address)
			return breakpoint;
	return NULL;
}

static bool holds_trap(const struct tracee_memory *memory, uint64_t address,
		       uint8_t code[STEPPING_MAX_TRAP_BYTES])
{
	tracee_memory_read(memory, address, code, memory->arch->trap_bytes);
	return memcmp(code, memory->arch->trap, memory->arch->trap_bytes) == 0;
}

struct sonde_error *tracee_memory_plant(struct tracee_memory *memory, uint64_t address)
{
	struct breakpoint *known = tracee_memory_breakpoint(memory, address);
	struct breakpoint planted = { address, .is_planted = true };

	/* The program's own trap, or one planted through a process that shares this memory. */
	if (holds_trap(memory, address, planted.original)) {
		if (known)
			known->is_planted = true;
		return NULL;
	}
	if (known)
		*known = planted;
	else
		TRY(vec_push(&memory->breakpoints, planted));
	if (pwrite(memory->fd, memory->arch->trap, memory->arch->trap_bytes, address) < 0)
		return error_os(errno, "cannot set a breakpoint at 0x%" PRIx64, address);
	return NULL;
}

/* The code may have been unloaded since, so only a trap is overwritten. */
static void restore(const struct tracee_memory *memory, struct breakpoint *breakpoint)
{
	uint8_t code[STEPPING_MAX_TRAP_BYTES];

	breakpoint->is_planted = holds_trap(memory, breakpoint->address, code) &&
				 pwrite(memory->fd, breakpoint->original, memory->arch->trap_bytes,
					breakpoint->address) < 0;
}

void tracee_memory_lift(struct tracee_memory *memory, uint64_t address)
{
	struct breakpoint *breakpoint = tracee_memory_breakpoint(memory, address);

	if (breakpoint)
		restore(memory, breakpoint);
}

void tracee_memory_lift_all(struct tracee_memory *memory)
{
	vec_for_each (breakpoint, &memory->breakpoints)
		if (breakpoint->is_planted)
			restore(memory, breakpoint);
}

bool tracee_memory_begin_passing(struct tracee_memory *memory, uint64_t address)
{
	struct breakpoint *breakpoint = tracee_memory_breakpoint(memory, address);

	if (!breakpoint || !breakpoint->is_planted)
		return false;
	restore(memory, breakpoint);
	return breakpoint->is_planted = true;
}

struct sonde_error *tracee_memory_finish_passing(struct tracee_memory *memory, uint64_t address)
{
	bool is_wanted = tracee_memory_breakpoint(memory, address)->is_planted;

	return is_wanted ? tracee_memory_plant(memory, address) : NULL;
}

struct sonde_error *tracee_memory_inherit(struct tracee_memory *memory,
					  const struct tracee_memory *parent)
{
	TRY(vec_append(&memory->breakpoints, parent->breakpoints.items, parent->breakpoints.count));
	vec_for_each (breakpoint, &memory->breakpoints) {
		if (breakpoint->is_planted)
			TRY(tracee_memory_plant(memory, breakpoint->address));
		else
			restore(memory, breakpoint);
	}
	return NULL;
}
