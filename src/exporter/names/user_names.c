#include "exporter/names/user_names.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "exporter/names/finders.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)
/* How long an answer is kept. The lack of a name may be the service's fault. */
#define NAME_LIFE_NS (600 * NS_PER_SECOND)
#define NUMBER_LIFE_NS (20 * NS_PER_SECOND)

enum {
	/* Most answers come at once, and a short job would otherwise be gone before its name. */
	FIRST_WAIT_MS = 50,
	PASSWD_ENTRY_BYTES = 16 << 10,
	ANSWER_FD = STDERR_FILENO + 1,
};

struct user_lookup {
	uid_t user;
	/* 0 once the child has ended. */
	pid_t pid;
	/* -1 once it has answered. */
	int answer_fd;
	/* When the child is given up or, after that, the answer. */
	uint64_t until_ns;
	name_text name;
};

static bool find_in_file(uid_t user, name_text name)
{
	FILE *file = fopen("/etc/passwd", "re");
	char strings[PASSWD_ENTRY_BYTES];
	struct passwd entry, *found = NULL;

	if (!file)
		return false;
	while (!fgetpwent_r(file, &entry, strings, sizeof(strings), &found) && entry.pw_uid != user)
		continue;
	fclose(file);
	return found && name_set(name, slice_of(entry.pw_name));
}

static _Noreturn void run_child(uid_t user, int answer_fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "sonde-user");
	dup2(answer_fd, ANSWER_FD);
	/* Connections, counters and locks must end when the exporter closes them. */
	closefrom(ANSWER_FD + 1);

	const struct passwd *entry = getpwuid(user);

	_exit(!entry || write(ANSWER_FD, entry->pw_name, strlen(entry->pw_name)) < 0);
}

static void collect(struct user_lookup *lookup, int wait_ms)
{
	char text[sizeof(name_text)];

	if (lookup->answer_fd >= 0 &&
	    poll(&(struct pollfd){ lookup->answer_fd, POLLIN }, 1, wait_ms) > 0) {
		ssize_t length = read(lookup->answer_fd, text, sizeof(text));
		bool is_named =
			length > 0 && name_set(lookup->name, (struct slice){ text, length });

		if (!is_named)
			snprintf(lookup->name, sizeof(name_text), "%u", lookup->user);
		lookup->until_ns =
			clock_monotonic_ns() + (is_named ? NAME_LIFE_NS : NUMBER_LIFE_NS);
		closep(&lookup->answer_fd);
	}
	if (lookup->pid && clock_monotonic_ns() >= lookup->until_ns)
		kill(lookup->pid, SIGKILL);
	if (lookup->pid && waitpid(lookup->pid, NULL, WNOHANG) != 0)
		lookup->pid = 0;
}

/* Says whether any child has yet to answer. */
static bool collect_all(struct user_names *names)
{
	uint64_t now_ns = clock_monotonic_ns();
	size_t count = TAKE(names->lookups.count);
	bool is_waiting = false;

	for (size_t i = 0; i < count; i++) {
		struct user_lookup *lookup = &names->lookups.items[i];

		collect(lookup, 0);
		is_waiting |= lookup->answer_fd >= 0;
		if (lookup->pid || lookup->answer_fd >= 0 || now_ns < lookup->until_ns)
			names->lookups.items[names->lookups.count++] = *lookup;
	}
	return is_waiting;
}

/* After a failure it is null, and the next call tries again. */
static struct user_lookup *start_lookup(struct user_names *names, uid_t user)
{
	int ends[2];

	if (error_discard(vec_reserve(&names->lookups, 1)) || pipe2(ends, O_CLOEXEC) < 0)
		return NULL;

	CLEANUP(closep) int reading = ends[0];
	CLEANUP(closep) int writing = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return NULL;
	if (pid == 0)
		run_child(user, writing);
	names->lookups.items[names->lookups.count++] =
		(struct user_lookup){ user, pid, take_fd(&reading),
				      clock_monotonic_ns() + PATIENCE_NS };
	return vec_last(&names->lookups);
}

void user_names_find(struct user_names *names, uid_t user, name_text name)
{
	bool is_service_slow = collect_all(names);

	vec_for_each (known, &names->lookups) {
		if (known->user == user) {
			name_set(name, slice_of(known->name));
			return;
		}
	}
	if (find_in_file(user, name))
		return;

	struct user_lookup *lookup = start_lookup(names, user);

	if (!lookup)
		return;
	collect(lookup, is_service_slow ? 0 : FIRST_WAIT_MS);
	name_set(name, slice_of(lookup->name));
}

void user_names_free(struct user_names *names)
{
	vec_for_each (lookup, &names->lookups) {
		lookup->until_ns = 0;
		closep(&lookup->answer_fd);
		collect(lookup, 0);
	}
	vec_free(&names->lookups);
}
