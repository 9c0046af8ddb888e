#include "fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
	error_discard(fuzz(bytes, size_bytes));
	return 0;
}

static void overwrite(int fd, const void *bytes, size_t size_bytes)
{
	if (pwrite(fd, bytes, size_bytes, 0) != (ssize_t)size_bytes ||
	    ftruncate(fd, (off_t)size_bytes))
		abort();
}

const char *fuzz_file(const void *bytes, size_t size_bytes)
{
	static char path[32];
	static int fd;

	if (!path[0]) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	overwrite(fd, bytes, size_bytes);
	return path;
}

void fuzz_put(const char *path, const void *bytes, size_t size_bytes)
{
	CLEANUP(freep) char *folder = strndup(path, path_last_part(path) - path);

	if (!folder || error_discard(directory_create(folder, S_IRWXU)))
		abort();

	CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	overwrite(fd, bytes, size_bytes);
}

uint8_t *fuzz_memory(const void *bytes, size_t size_bytes)
{
	static uint8_t *memory;

	memory = memory
			 ?: mmap((void *)FUZZ_BASE, FUZZ_MEMORY_BYTES, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (memory == MAP_FAILED)
		abort();
	memset(memory, 0, FUZZ_MEMORY_BYTES);
	if (size_bytes)
		memcpy(memory, bytes, MIN(size_bytes, FUZZ_MEMORY_BYTES));
	return memory;
}

void fuzz_command(const char *words, const char *path)
{
	char line[256], *argv[32] = { 0 }, *rest = line;
	int argc = 0, status = 0, used;

	snprintf(line, sizeof(line), "%s%s -i %s -o /dev/null", words,
		 text_starts_with(words, "syscalls") ? "" : " -j 1", path);
	while (rest)
		argv[argc++] = strsep(&rest, " ");

	const struct command *command = command_find(argv, &used);
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = command->run(argc - (used - 1), argv + (used - 1), &status);

	/* Or a target whose flags had gone out of date would test nothing. */
	if (error && sonde_error_code(error) == SONDE_ERROR_USAGE &&
	    strstr(sonde_error_message(error), "\nsee 'sonde help"))
		abort();
}
