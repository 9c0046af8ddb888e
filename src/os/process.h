/* What /proc says of a process or a thread. Either can be gone at any moment, which is no error. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/buffer.h"

enum {
	/* A kernel thread's name can be this long. */
	PROCESS_NAME_BYTES = 64,
	PROCESS_PATH_BYTES = 32,
};

struct process_stat {
	char name[PROCESS_NAME_BYTES];
	/* A letter, as ps shows it. */
	char state;
	/* It is on its way out, whatever its state. */
	bool is_exiting;
	pid_t parent, group;
	uint32_t thread_count;
	/* With those of the children that it has waited for. */
	uint64_t user_ns, system_ns;
	/* On CLOCK_BOOTTIME. */
	uint64_t start_ns;
};

/* @line is the content of a stat file. */
bool process_stat_parse(const char *line, struct process_stat *stat);
bool process_stat_read(pid_t pid, struct process_stat *stat);
bool thread_stat_read(pid_t pid, pid_t tid, struct process_stat *stat);

/* To the nanosecond. False too if the kernel keeps no statistics of scheduling. */
bool thread_read_cpu_time(pid_t pid, pid_t tid, uint64_t *time_ns);

/* Appends the content of /proc/@pid/@name. */
bool process_read_file(pid_t pid, const char *name, struct buffer *content);

/* The value of the line "@field:" of its status file, which is read into @status. Or null. */
const char *process_status_field(pid_t pid, const char *field, struct buffer *status);

/* The ID that it knows itself by, in its own PID namespace. */
pid_t process_inner_pid(pid_t pid);

/* The path of its root folder, or null if that is out of reach. */
const char *process_root(pid_t pid, char path[PROCESS_PATH_BYTES]);

/* Its effective user. */
bool process_user(pid_t pid, uid_t *user);

/* A zombie is not: it still holds its ID. */
bool process_is_gone(pid_t pid);

/* The next entry of /proc or of a task folder whose name is a number, or -1. */
pid_t process_next_in(DIR *folder);

struct process_link {
	pid_t pid, parent, group;
};
typedef VEC(struct process_link) process_link_vec;

/* Appends the children of @ancestor, then theirs, and so on. */
MUST_CHECK struct sonde_error *process_list_descendants(pid_t ancestor, process_link_vec *found);
