#include "os/program.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"

static int open_regular(const char *path)
{
	return file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

int program_open(const char *name)
{
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return open_regular(name);
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin"; *folder;) {
		size_t length = strcspn(folder, ":");

		snprintf(path, sizeof(path), "%.*s/%s", (int)length, folder, name);
		if (access(path, X_OK) == 0)
			return open_regular(path);
		folder += length + (folder[length] == ':');
	}
	return -1;
}
