#include "runtime/program.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "capture/image.h"
#include "os/program.h"

enum {
	/* As much of a "#!" line as the kernel reads. */
	SCRIPT_LINE_BYTES = 256
};

/* Its main() calls this, whether the interpreter is linked into it or is a library. */
static bool is_python(int fd)
{
	static const char entry[] = "\0Py_BytesMain";
	CLEANUP(image_symbols_free) struct image_symbols symbols = { 0 };

	return image_symbols_load(fd, &symbols) &&
	       memmem(symbols.names, symbols.names_bytes, entry, sizeof(entry));
}

bool command_is_python(const char *name)
{
	CLEANUP(closep) int fd = program_open(name);
	char line[SCRIPT_LINE_BYTES + 1] = "", *rest = line + strlen("#!");

	if (read(fd, line, SCRIPT_LINE_BYTES) < 0 || !text_starts_with(line, "#!"))
		return is_python(fd);
	rest[strcspn(rest, "\n")] = '\0';

	const char *program = strtok_r(rest, " \t", &rest);

	if (program && equal_string(path_last_part(program), "env"))
		program = strtok_r(NULL, " \t", &rest);

	CLEANUP(closep) int interpreter = program ? program_open(program) : -1;

	return is_python(interpreter);
}

bool process_is_python(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);

	CLEANUP(closep) int fd = program_open(path);

	return is_python(fd);
}
