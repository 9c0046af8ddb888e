/*
 * apk_user APK COUNT [OFFSET SIZE ENTRY]...
 *
 * Maps each apk_library.c from the archive, and has it take COUNT page faults. With a COUNT of 0
 * the first goes on for good.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int apk = open(argv[1], O_RDONLY);
	long count = strtol(argv[2], NULL, 10);
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 3; i + 2 < argc; i += 3) {
		char *code = mmap(NULL, strtol(argv[i + 1], NULL, 10), PROT_READ | PROT_EXEC,
				  MAP_PRIVATE | MAP_POPULATE, apk, strtol(argv[i], NULL, 10));

		if (code == MAP_FAILED)
			return 1;
		for (long done = 0; !count || done < count; done++) {
			((void (*)(char *))(code + strtol(argv[i + 2], NULL, 10)))(page);
			madvise(page, 1, MADV_DONTNEED);
			if (!count)
				usleep(10000);
		}
	}
	return 0;
}
