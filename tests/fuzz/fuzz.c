#include "fuzz.h"

#include <sys/mman.h>

#include "cli/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
	error_discard(fuzz(bytes, size_bytes));
	return 0;
}

const char *fuzz_file(const void *bytes, size_t size_bytes)
{
	static char path[32];
	static int fd;

	if (!path[0]) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, 0) || pwrite(fd, bytes, size_bytes, 0) != (ssize_t)size_bytes)
		abort();
	return path;
}

void fuzz_command(const char *words, const char *path)
{
	char line[256], *argv[32] = { 0 }, *rest = line;
	int argc = 0, status = 0, used;

	snprintf(line, sizeof(line), "%s -j 1 -i %s -o /dev/null", words, path);
	while (rest)
		argv[argc++] = strsep(&rest, " ");

	const struct command *command = command_find(argv, &used);
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = command->run(argc - (used - 1), argv + (used - 1), &status);

	/* Or a target whose flags had gone out of date would test nothing. */
	if (error && strstr(sonde_error_message(error), "see 'sonde help"))
		abort();
}
