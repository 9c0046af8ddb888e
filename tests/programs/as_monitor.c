/*
 * usage: as_monitor COMMAND... Runs a command as an ordinary user with CAP_PERFMON and CAP_BPF, as
 * a service manager would.
 */
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	USER = 1000
};

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	unsigned int bits = CAP_TO_MASK(CAP_PERFMON) | CAP_TO_MASK(CAP_BPF);
	struct __user_cap_data_struct sets[] = { { 0 }, { bits, bits, bits } };

	if (argc < 2)
		return 2;
	if (!prctl(PR_SET_KEEPCAPS, 1) && !setgid(USER) && !setuid(USER) &&
	    !syscall(SYS_capset, &header, sets) &&
	    !prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0) &&
	    !prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_BPF, 0, 0))
		execvp(argv[1], argv + 1);
	perror("as_monitor");
	return 1;
}
