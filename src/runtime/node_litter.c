#include "runtime/node_litter.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/text.h"
#include "os/jit_file.h"
#include "os/mapping_path.h"
#include "os/process.h"

enum {
	/* Any log that a user asks for shows what it is long before this. */
	JUDGED_LOG_BYTES = 16 << 10
};

struct node_litter {
	bool sees_others;
	time_t start_time;
	int inotify_fd, stop_fd;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	/* The PIDs that run Node.js with sonde's flags. */
	struct index_map processes;
	/* Their working directories, by path, so that no mount is kept busy. */
	struct intern_table folders;
	struct index_map folder_of_watch;
};

/* Whether any of the terminated words in /proc/@pid/@file passes @test. */
static bool any_word(pid_t pid, const char *file, bool (*test)(const char *word))
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	process_read_file(pid, file, &words);
	for (size_t at = 0; at < words.bytes.count; at += strlen(words.bytes.items + at) + 1)
		if (test(words.bytes.items + at))
			return true;
	return false;
}

static bool holds_our_flags(const char *variable)
{
	return text_starts_with(variable, "NODE_OPTIONS=") && strstr(variable, NODE_NAMING_FLAGS);
}

static bool may_ask_for_log(const char *argument)
{
	const char *flag = argument + strspn(argument, "-");

	return flag > argument &&
	       (text_starts_with(flag, "prof") || text_starts_with(flag, "log") ||
		text_starts_with(flag, "trace") || text_starts_with(flag, "ll"));
}

/* With no other flag, V8 logs its version and the pages of its heap. */
static bool holds_nothing_wanted(const char *path)
{
	static const char *const idle[] = { "v8-", "new,", "delete,", "heap-" };
	char text[JUDGED_LOG_BYTES + 1] = "";
	CLEANUP(closep) int fd = -1;
	struct stat status;

	if (error_discard(path_open_regular(&(struct path_request){ path }, &fd, &status)) ||
	    read(fd, text, JUDGED_LOG_BYTES) < 0)
		return false;
	for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		size_t kind = 0;

		while (kind < ARRAY_SIZE(idle) && !text_starts_with(line, idle[kind]))
			kind++;
		if (kind == ARRAY_SIZE(idle))
			return false;
	}
	return true;
}

/* The log of a process that runs may still be empty, so then its arguments count too. */
static void remove_if_litter(struct node_litter *litter, const char *folder, const char *name,
			     bool is_over)
{
	char path[PATH_MAX + NAME_MAX + 2];
	int pid, length = 0;

	if (sscanf(name, "isolate-%*[0-9a-fx]-%9d-v8.log%n", &pid, &length) != 1 || !length ||
	    name[length])
		return;
	if (!index_map_find(&litter->processes, pid) && !any_word(pid, "environ", holds_our_flags))
		return;
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if ((is_over || !any_word(pid, "cmdline", may_ask_for_log)) && holds_nothing_wanted(path))
		unlink(path);
}

static void sweep(struct node_litter *litter, const char *folder, bool is_over)
{
	CLEANUP(closedirp) DIR *entries = opendir(folder);

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		remove_if_litter(litter, folder, entry->d_name, is_over);
}

static void take_events(struct node_litter *litter)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t size_bytes = read(litter->inotify_fd, events, sizeof(events));

	LOCK_SCOPE(&litter->lock);

	for (ssize_t at = 0; at < size_bytes;) {
		const struct inotify_event *event = (const void *)(events + at);
		const uint32_t *folder = index_map_find(&litter->folder_of_watch, event->wd);

		if (folder && event->len)
			remove_if_litter(litter, litter->folders.strings.items[*folder],
					 event->name, false);
		at += sizeof(*event) + event->len;
	}
}

static void *keep_clearing(void *context)
{
	struct node_litter *litter = context;
	struct pollfd news[] = { { litter->stop_fd, POLLIN }, { litter->inotify_fd, POLLIN } };

	while (TEMP_FAILURE_RETRY(poll(news, ARRAY_SIZE(news), -1)) > 0 && !news[0].revents)
		take_events(litter);
	return NULL;
}

/* A folder that cannot be watched is still swept, now and at the end. */
static struct sonde_error *add_working_directory(struct node_litter *litter, pid_t pid)
{
	size_t count = litter->folders.strings.count;
	char link[32], folder[PATH_MAX] = "";
	uint32_t id;

	snprintf(link, sizeof(link), "/proc/%d/cwd", pid);
	if (readlink(link, folder, sizeof(folder) - 1) < 0)
		return NULL;
	TRY(intern_bytes(&litter->folders, folder, strlen(folder), &id));
	if (id < count)
		return NULL;

	int watch = inotify_add_watch(litter->inotify_fd, folder, IN_CREATE);

	sweep(litter, folder, false);
	return watch < 0 ? NULL : index_map_set(&litter->folder_of_watch, watch, id);
}

struct sonde_error *node_litter_new(bool sees_others, struct node_litter **result)
{
	CLEANUP(node_litter_freep) struct node_litter *litter = malloc(sizeof(*litter));

	if (!litter)
		return error_no_memory();
	*litter = (struct node_litter){
		.sees_others = sees_others,
		.start_time = time(NULL),
		.inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (litter->stop_fd < 0)
		return error_os(errno, "cannot watch for the logs of Node.js");
	TRY(add_working_directory(litter, getpid()));
	TRY(thread_start_deaf(&litter->thread, keep_clearing, litter));
	litter->has_thread = true;
	*result = TAKE(litter);
	return NULL;
}

static bool is_node(const char *path)
{
	const char *name = path_last_part(path);

	return text_starts_with(name, "node") || text_starts_with(name, "libnode.so");
}

struct sonde_error *node_litter_add_mapping(struct node_litter *litter,
					    const struct mmap_record *mapping)
{
	pid_t pid = mapping->pid;

	LOCK_SCOPE(&litter->lock);

	if (is_node(mapping->path) &&
	    (!litter->sees_others || any_word(pid, "environ", holds_our_flags)))
		TRY(index_map_set(&litter->processes, pid, true));
	/* Each Worker maps memory for its code, and the process may have moved since its start. */
	if (!index_map_find(&litter->processes, pid) ||
	    !(is_node(mapping->path) || binary_path_is_anonymous(mapping->path)))
		return NULL;
	return add_working_directory(litter, pid);
}

/* A child may have run as another user. An older map is that of an earlier owner of the PID. */
static void remove_map(const struct node_litter *litter, pid_t pid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), JIT_MAP_FOLDER "/" JIT_MAP_NAME_FORMAT, pid);
	if (lstat(path, &status) == 0 && status.st_mtime >= litter->start_time)
		unlink(path);
}

void node_litter_free(struct node_litter *litter)
{
	if (litter->has_thread) {
		eventfd_write(litter->stop_fd, 1);
		pthread_join(litter->thread, NULL);
	}
	vec_for_each (folder, &litter->folders.strings)
		sweep(litter, *folder, true);
	map_for_each (process, &litter->processes)
		remove_map(litter, process->key);
	closep(&litter->inotify_fd);
	closep(&litter->stop_fd);
	index_map_free(&litter->processes);
	intern_table_free(&litter->folders);
	index_map_free(&litter->folder_of_watch);
	free(litter);
}
