/* Stands in for Android's run-as, with its refusals. It is set-user-ID root. */
#include <error.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>

enum {
	APP_USER = 10123
};

int main(int argc, char **argv)
{
	if (argc < 3)
		error(1, 0, "usage: run-as PACKAGE COMMAND...");
	if (strcmp(argv[1], "com.example.release") == 0)
		error(1, 0, "package not debuggable: %s", argv[1]);
	if (strcmp(argv[1], "com.example.game") != 0)
		error(1, 0, "unknown package: %s", argv[1]);
	if (setgroups(0, NULL) || setgid(APP_USER) || setuid(APP_USER) ||
	    chdir("/data/data/com.example.game"))
		error(1, 0, "package has corrupt installation: %s", argv[1]);
	execvp(argv[2], argv + 2);
	error(1, 0, "exec failed for %s", argv[2]);
}
