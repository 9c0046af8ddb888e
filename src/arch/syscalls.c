#include "arch/syscalls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const struct {
	const struct arch *arch;
	uint8_t first_argument;
} columns[] = {
	{ &arch_x86_64, 5 },
	{ &arch_i386, 3 },
	{ &arch_arm64, 0 },
	{ &arch_arm, 0 },
	{ &arch_riscv64, ARCH_NO_REGISTER },
	{ &arch_ppc64le, ARCH_NO_REGISTER },
	{ &arch_s390x, ARCH_NO_REGISTER },
};

enum {
	COLUMN_COUNT = ARRAY_SIZE(columns),
	ERROR_NAME_BYTES = 16,
	FIRST_INTERNAL_ERROR = 512,
};

/* The table of these is in the order of the names. */
struct numbered_call {
	char name[SYSCALL_NAME_BYTES];
	int32_t numbers[COLUMN_COUNT];
};

#include "arch/syscall_tables.inc"

/* No program sees these, but a tracer does. */
static const char *const internal_errors[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };

/* COLUMN_COUNT if there is none. */
static size_t column_of(const struct arch *arch)
{
	size_t column = 0;

	while (column < COLUMN_COUNT && columns[column].arch != arch)
		column++;
	return column;
}

struct syscall_name syscall_name(const struct arch *arch, int32_t number)
{
	size_t column = column_of(arch);
	struct syscall_name name;

	for (size_t i = 0; column < COLUMN_COUNT && number >= 0 && i < ARRAY_SIZE(calls); i++) {
		if (calls[i].numbers[column] == number) {
			memcpy(name.text, calls[i].name, sizeof(name.text));
			return name;
		}
	}
	snprintf(name.text, sizeof(name.text), "syscall_%d", number);
	return name;
}

static int compare_name(const void *name, const void *call)
{
	return strcmp(name, ((const struct numbered_call *)call)->name);
}

int32_t syscall_number(const struct arch *arch, const char *name)
{
	const struct numbered_call *call =
		bsearch(name, calls, ARRAY_SIZE(calls), sizeof(*calls), compare_name);
	size_t column = column_of(arch);

	return call && column < COLUMN_COUNT ? call->numbers[column] : -1;
}

struct syscall_name syscall_error_name(unsigned int error)
{
	struct syscall_name name;

	if (error < ARRAY_SIZE(error_names) && *error_names[error])
		snprintf(name.text, sizeof(name.text), "%s", error_names[error]);
	else if (error - FIRST_INTERNAL_ERROR < ARRAY_SIZE(internal_errors))
		snprintf(name.text, sizeof(name.text), "%s",
			 internal_errors[error - FIRST_INTERNAL_ERROR]);
	else
		snprintf(name.text, sizeof(name.text), "errno_%u", error);
	return name;
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(name, *prefixes))
		prefixes++;
	return *prefixes;
}

enum syscall_subject syscall_subject(const char *name)
{
	/* Each stands for its variants too, as "recv" does for "recvmsg". */
	static const char *const with_descriptor[] = {
		"accept", "connect",   "copy_file_range", "epoll_pwait", "epoll_wait", "fallocate",
		"fcntl",  "fdatasync", "flock",           "fsync",       "ftruncate",  "getdents",
		"ioctl",  "pread",     "pwrite",          "readahead",   "readv",      "recv",
		"send",   "splice",    "sync_file_range", "syncfs",      "write",      NULL
	};

	if (strcmp(name, "futex") == 0 || strcmp(name, "futex_time64") == 0 ||
	    strcmp(name, "futex_wait") == 0)
		return SUBJECT_FUTEX;
	if (strcmp(name, "poll") == 0 || text_starts_with(name, "ppoll"))
		return SUBJECT_POLL_LIST;
	return strcmp(name, "read") == 0 || starts_with_any(name, with_descriptor)
		       ? SUBJECT_DESCRIPTOR
		       : SUBJECT_NONE;
}

uint8_t syscall_first_argument(const struct arch *arch)
{
	size_t column = column_of(arch);

	return column < COLUMN_COUNT ? columns[column].first_argument : ARCH_NO_REGISTER;
}
