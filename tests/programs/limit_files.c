/*
 * usage: limit_files PID BYTES
 * From now on, that process can make no file larger.
 */
#include <stdlib.h>
#include <sys/resource.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	struct rlimit limit = { strtoul(argv[2], NULL, 10), strtoul(argv[2], NULL, 10) };

	return prlimit((pid_t)strtol(argv[1], NULL, 10), RLIMIT_FSIZE, &limit, NULL) != 0;
}
