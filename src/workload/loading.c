#include "workload/loading.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/cursor.h"
#include "os/process.h"
#include "os/program.h"

enum {
	/* The dynamic linker is smaller than this. */
	LOADER_MAX_BYTES = 1 << 20,
	SYSTEM_CALL_STOP = SIGTRAP | 0x80,
	EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8,
};

/* The start of struct ptrace_syscall_info, which not every C library has. */
struct system_call {
	uint8_t op, padding[3];
	uint32_t arch;
	uint64_t pc, sp, number, arguments[6];
};

enum {
	REQUEST_SYSTEM_CALL = 0x420e,
	OP_ENTRY = 1,
};

static bool gains_privileges(const char *program)
{
	CLEANUP(closep) int fd = program_open(program);
	struct stat status;

	return fstat(fd, &status) < 0 || status.st_mode & (S_ISUID | S_ISGID) ||
	       fgetxattr(fd, "security.capability", NULL, 0) >= 0;
}

bool loading_hold(struct workload *workload, const char *program)
{
	if (gains_privileges(program) || ptrace(PTRACE_SEIZE, workload_pid(workload), 0,
						PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) < 0)
		return false;
	workload_set_traced(workload, true);
	return true;
}

/* 0 for a program that is linked statically. */
static uint64_t find_loader(pid_t pid)
{
	CLEANUP(buffer_free) struct buffer vector = { 0 };

	process_read_file(pid, "auxv", &vector);
	for (struct cursor rest = cursor_over(vector.bytes.items, vector.bytes.count);
	     cursor_left(&rest);) {
		uint64_t type = cursor_u64(&rest), value = cursor_u64(&rest);

		if (type == AT_BASE)
			return value;
	}
	return 0;
}

struct loading {
	pid_t pid;
	uint64_t loader;
	/* The system call that has begun maps code. */
	bool is_mapping;
	/* It has news for the observer, or has come to its end. */
	bool has_news, is_done;
};

static void take_system_call(struct loading *loading)
{
	struct system_call call = { 0 };

	if (syscall(SYS_ptrace, REQUEST_SYSTEM_CALL, loading->pid, sizeof(call), &call) < 0) {
		loading->is_done = true;
	} else if (call.op == OP_ENTRY) {
		loading->is_done = call.pc - loading->loader > LOADER_MAX_BYTES;
		loading->has_news = loading->is_done;
		loading->is_mapping = call.arguments[2] & PROT_EXEC && call.arguments[2] <= 7;
	} else {
		loading->has_news = TAKE(loading->is_mapping);
	}
}

/* Returns the signal to pass on. With one of the user's, the command is no longer just loading. */
static int take_stop(struct loading *loading, int status)
{
	loading->has_news = false;
	if (status >> 8 == EXEC_STOP) {
		loading->loader = find_loader(loading->pid);
		loading->has_news = true;
		loading->is_done = !loading->loader;
	} else if (status >> 8 == SYSTEM_CALL_STOP) {
		take_system_call(loading);
	} else {
		loading->is_done = true;
		return status >> 16 ? 0 : WSTOPSIG(status);
	}
	return 0;
}

struct sonde_error *loading_follow(struct workload *workload, loading_observer *observer,
				   void *context)
{
	struct loading loading = { workload_pid(workload) };
	struct sonde_error *error = NULL;
	struct rusage usage;
	int status;

	while (TEMP_FAILURE_RETRY(wait4(loading.pid, &status, __WALL, &usage)) > 0) {
		if (!WIFSTOPPED(status)) {
			workload_note_end(workload, loading.pid, status, &usage);
			break;
		}

		long signal = take_stop(&loading, status);

		if (loading.has_news)
			error = observer(context, loading.pid, &loading.is_done);
		if (ptrace(error || loading.is_done ? PTRACE_DETACH : PTRACE_SYSCALL, loading.pid,
			   0, signal) == 0 &&
		    (error || loading.is_done))
			break;
	}
	workload_set_traced(workload, false);
	return error;
}
