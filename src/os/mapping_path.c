#include "os/mapping_path.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

bool binary_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
		"[heap]", "[stack",    "[anon",          "/memfd:"
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !path[0];
}

bool binary_path_is_jitdump(const char *path)
{
	const char *name = path_last_part(path);

	return text_starts_with(name, "jit-") && isdigit((unsigned char)name[strlen("jit-")]) &&
	       strstr(name, ".dump");
}
