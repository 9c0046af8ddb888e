/* Takes page faults in a signal handler that has a stack of its own, as Go's runtime does. */
#include <signal.h>
#include <stddef.h>

static volatile char pages[200][4096];
static char stack[1 << 16];

static void handler(int signal)
{
	for (size_t i = 0; i < sizeof(pages) / sizeof(*pages); i++)
		pages[i][0] = (char)signal;
}

int main(void)
{
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	return raise(SIGUSR1);
}
