#include "os/search/apps.h"

#include "base/text.h"

#define UID_FIELD "\nUid:"

/* -1 if the process is gone. */
static long long read_user(const struct machine *machine, const char *process)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };

	if (error_discard(machine_read(machine, &status, "/proc/%s/status", process)))
		return -1;

	const char *line = strstr(buffer_string(&status), UID_FIELD);

	return line ? atoll(line + strlen(UID_FIELD)) : -1;
}

/* An isolated service has the app's name and a user of its own. */
static bool is_within_reach(const struct machine *machine, pid_t pid)
{
	long long own = read_user(machine, "self");
	char process[16];

	snprintf(process, sizeof(process), "%d", pid);
	return own == 0 || own == read_user(machine, process);
}

bool apps_includes(const struct machine *machine, const char *package, pid_t pid, const char *name)
{
	return text_starts_with(name, package) && strcspn(name, ":") == strlen(package) &&
	       is_within_reach(machine, pid);
}
