/*
 * sonde-agent, which sonde copies to a device and runs there:
 *
 *	sonde-agent checksum			says which build it is
 *	sonde-agent serve FOLDER SILENCE_NS	speaks the protocol on its standard streams
 *	sonde-agent run FOLDER [paused]		does the detached run that has this folder
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>

#include "agent/detached.h"
#include "agent/serve.h"
#include "base/hash.h"
#include "base/mapping_guard.h"
#include "base/parse.h"

static struct sonde_error *print_checksum(const char *program)
{
	CLEANUP(closep) int fd = open(program, O_RDONLY | O_CLOEXEC);
	off_t size_bytes = lseek(fd, 0, SEEK_END);
	/* This is paid for on every connection, and mapping costs a fraction of reading. */
	const void *image = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);

	if (image == MAP_FAILED)
		return error_os(errno, "cannot read %s", program);
	printf("%016" PRIx64 "\n", hash_bytes(image, size_bytes));
	return NULL;
}

static void do_nothing(int signal UNUSED)
{
}

/*
 * Whatever the server left blocked or ignored would be handed on to the command. For the same
 * reason the agent survives signals with a handler, which exec resets, and not by ignoring them.
 */
static void reset_signals(void)
{
	static const int survived[] = { SIGHUP, SIGINT, SIGPIPE, SIGXFSZ };
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(survived); i++)
		signal(survived[i], do_nothing);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static struct sonde_error *dispatch(int argc, char **argv)
{
	uint64_t silence_ns;

	if (argc == 2 && strcmp(argv[1], "checksum") == 0)
		return print_checksum(argv[0]);
	reset_signals();
	mapping_guards_enable();
	if (argc == 4 && strcmp(argv[1], "serve") == 0 && parse_u64(argv[3], &silence_ns))
		return serve(argv[0], argv[2], silence_ns);
	if ((argc == 3 || argc == 4) && strcmp(argv[1], "run") == 0)
		return detached_run(argv[2], argc == 4);
	return error_new(SONDE_ERROR_USAGE, "this program is started by sonde's --target");
}

int main(int argc, char **argv)
{
	struct sonde_error *error = dispatch(argc, argv);

	if (error)
		fprintf(stderr, "sonde-agent: %s\n", sonde_error_message(error));
	return error_discard(error) ? EXIT_FAILURE : EXIT_SUCCESS;
}
