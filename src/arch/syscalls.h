/* The names of system calls and of their errors, for any architecture on any host. */
#pragma once

#include "arch/arch.h"

enum {
	SYSCALL_NAME_BYTES = 32,
	/* A call that fails returns minus its error, and no error is above this. */
	SYSCALL_MAX_ERROR = 4095,
};

/* Returned by value, so that `syscall_name(arch, n).text` can be an argument. */
struct syscall_name {
	char text[SYSCALL_NAME_BYTES];
};

/* The architecture of a process under a kernel of @arch, which may be null. */
static inline const struct arch *syscall_arch(const struct arch *arch, bool is_32_bit)
{
	return arch && is_32_bit && arch->word_bytes == 8 ? arch->compat : arch;
}

/* As strace spells it, or "syscall_NUMBER" if it is not known. @arch may be null. */
struct syscall_name syscall_name(const struct arch *arch, int32_t number);

/* -1 if @arch, which may be null, has no such call. */
int32_t syscall_number(const struct arch *arch, const char *name);

/* "ENOENT", or "errno_NUMBER". */
struct syscall_name syscall_error_name(unsigned int error);

/* What the first argument of a call that can wait stands for. */
enum syscall_subject {
	SUBJECT_NONE,
	SUBJECT_FUTEX,
	SUBJECT_DESCRIPTOR,
	SUBJECT_POLL_LIST,
};

enum syscall_subject syscall_subject(const char *name);

/* The DWARF number of the register with a call's first argument, or ARCH_NO_REGISTER. */
uint8_t syscall_first_argument(const struct arch *arch);
