#include "os/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"

enum {
	/* The list of mappings is the longest. */
	MAX_FILE_BYTES = 256 << 20
};

/* Numbered as in proc(5). */
enum stat_field {
	FIELD_PARENT = 4,
	FIELD_GROUP = 5,
	FIELD_FLAGS = 9,
	FIELD_USER_TIME = 14,
	FIELD_SYSTEM_TIME = 15,
	FIELD_CHILDREN_USER_TIME = 16,
	FIELD_CHILDREN_SYSTEM_TIME = 17,
	FIELD_THREAD_COUNT = 20,
	FIELD_START_TIME = 22,
};

/* The kernel's PF_EXITING. */
#define TASK_IS_EXITING 0x4

bool process_stat_parse(const char *line, struct process_stat *stat)
{
	/* "ID (NAME) STATE PARENT ...", where the name may hold any bytes. */
	const char *name = strchr(line, '('), *name_end = strrchr(line, ')');
	uint64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK), fields[FIELD_START_TIME + 1];

	if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") S "))
		return false;

	const char *rest = name_end + strlen(") S");

	for (size_t i = FIELD_PARENT; i < ARRAY_SIZE(fields); i++) {
		char *end;

		fields[i] = strtoull(rest, &end, 10);
		if (end == rest)
			return false;
		rest = end;
	}
	*stat = (struct process_stat){
		.state = name_end[strlen(") ")],
		.is_exiting = fields[FIELD_FLAGS] & TASK_IS_EXITING,
		.parent = fields[FIELD_PARENT],
		.group = fields[FIELD_GROUP],
		.thread_count = fields[FIELD_THREAD_COUNT],
		.user_ns = (fields[FIELD_USER_TIME] + fields[FIELD_CHILDREN_USER_TIME]) * tick_ns,
		.system_ns =
			(fields[FIELD_SYSTEM_TIME] + fields[FIELD_CHILDREN_SYSTEM_TIME]) * tick_ns,
		.start_ns = fields[FIELD_START_TIME] * tick_ns,
	};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(name_end - name - 1), name + 1);
	return true;
}

bool process_read_file(pid_t pid, const char *name, struct buffer *content)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return !error_discard(file_read(path, MAX_FILE_BYTES, content));
}

static bool read_stat(pid_t pid, const char *name, struct process_stat *stat)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	return process_read_file(pid, name, &line) &&
	       process_stat_parse(buffer_string(&line), stat);
}

bool process_stat_read(pid_t pid, struct process_stat *stat)
{
	return read_stat(pid, "stat", stat);
}

bool thread_stat_read(pid_t pid, pid_t tid, struct process_stat *stat)
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d/stat", tid);
	return read_stat(pid, name, stat);
}

const char *process_status_field(pid_t pid, const char *field, struct buffer *status)
{
	char label[32];

	snprintf(label, sizeof(label), "\n%s:\t", field);
	buffer_clear(status);

	char *line = process_read_file(pid, "status", status) ? strstr(buffer_string(status), label)
							      : NULL;

	if (!line)
		return NULL;
	*strchrnul(line + 1, '\n') = '\0';
	return line + strlen(label);
}

pid_t process_inner_pid(pid_t pid)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	const char *outer_to_inner = process_status_field(pid, "NSpid", &status);

	return outer_to_inner ? atoi(strrchr(outer_to_inner, '\t') ?: outer_to_inner) : pid;
}

const char *process_root(pid_t pid, char path[PROCESS_PATH_BYTES])
{
	struct stat folder;

	snprintf(path, PROCESS_PATH_BYTES, "/proc/%d/root", pid);
	return stat(path, &folder) == 0 ? path : NULL;
}

bool process_user(pid_t pid, uid_t *user)
{
	struct stat folder;
	char path[32];

	/* The files in it are root's if the process may not dump core, but the folder never is. */
	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (stat(path, &folder) < 0)
		return false;
	*user = folder.st_uid;
	return true;
}

bool process_is_gone(pid_t pid)
{
	return kill(pid, 0) < 0 && errno == ESRCH;
}

pid_t process_next_in(DIR *folder)
{
	uint64_t number;

	for (const struct dirent *entry; (entry = readdir(folder));)
		if (parse_u64(entry->d_name, &number))
			return number;
	return -1;
}

static struct sonde_error *move_children(pid_t parent, process_link_vec *from, process_link_vec *to)
{
	for (size_t i = from->count; i--;) {
		if (from->items[i].parent != parent)
			continue;
		TRY(vec_push(to, from->items[i]));
		from->items[i] = from->items[--from->count];
	}
	return NULL;
}

struct sonde_error *process_list_descendants(pid_t ancestor, process_link_vec *found)
{
	CLEANUP(closedirp) DIR *folder = opendir("/proc");
	CLEANUP(vec_free) process_link_vec others = { 0 };
	struct process_stat stat;
	size_t next = found->count;

	if (!folder)
		return error_os(errno, "cannot list the processes in /proc");
	for (pid_t pid; (pid = process_next_in(folder)) >= 0;)
		if (process_stat_read(pid, &stat))
			TRY(vec_push(&others,
				     (struct process_link){ pid, stat.parent, stat.group }));
	TRY(move_children(ancestor, &others, found));
	for (; next < found->count; next++)
		TRY(move_children(found->items[next].pid, &others, found));
	return NULL;
}

bool thread_read_cpu_time(pid_t pid, pid_t tid, uint64_t *time_ns)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (error_discard(file_read_attribute(&text, "/proc/%d/task/%d/schedstat", pid, tid)))
		return false;
	*time_ns = strtoull(buffer_string(&text), NULL, 10);
	return *time_ns;
}
