/* For LD_PRELOAD: a directory service that calls everyone "ada", once the file "answer" exists. */
#include <pwd.h>
#include <unistd.h>

struct passwd *getpwuid(uid_t uid)
{
	static struct passwd entry = { .pw_name = "ada" };

	while (access("answer", F_OK) < 0)
		usleep(10000);
	entry.pw_uid = uid;
	return &entry;
}
