#include "os/mapping_path.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

bool binary_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage",
						"/SYSV",  "[heap]",    "[stack",
						"[anon",  "/memfd:",   "/dev/hugepages/" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !path[0] || text_starts_with(path_last_part(path), "libhugetlbfs.tmp.");
}

bool binary_path_is_jitdump(const char *path)
{
	const char *name = path_last_part(path);

	return text_starts_with(name, "jit-") && isdigit((unsigned char)name[strlen("jit-")]) &&
	       strstr(name, ".dump");
}

bool binary_path_is_from_package(const char *path)
{
	if (text_starts_with(path, "/usr/"))
		return !text_starts_with(path, "/usr/local/");
	return text_starts_with(path, "/lib") || text_starts_with(path, "/bin/") ||
	       text_starts_with(path, "/sbin/");
}
