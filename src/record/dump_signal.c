#include "record/dump_signal.h"

#include <stdatomic.h>

#include "base/macros.h"

/* For threads that were started before the signal was blocked. */
static atomic_bool was_caught;

static void note_signal(int number UNUSED)
{
	was_caught = true;
}

static sigset_t only_dump_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, DUMP_SIGNAL);
	return signals;
}

static void install_handler(void)
{
	sigaction(DUMP_SIGNAL,
		  &(struct sigaction){ .sa_handler = note_signal, .sa_flags = SA_RESTART }, NULL);
}

/* An exec resets a handler, but would hand on that the signal is ignored. */
void dump_signal_survive(void)
{
	struct sigaction action;

	if (sigaction(DUMP_SIGNAL, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
		install_handler();
}

void dump_signal_catch(void)
{
	sigset_t signals = only_dump_signal();

	install_handler();
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

bool dump_signal_take(void)
{
	sigset_t signals = only_dump_signal();
	bool is_pending = sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) == DUMP_SIGNAL;

	return atomic_exchange(&was_caught, false) || is_pending;
}
