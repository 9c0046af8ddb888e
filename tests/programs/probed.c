/*
 * Known calls for probes to find. Each of three tasks calls step(1..100) and passes two markers 100
 * times; the last has given up root and was forked after that. The first also writes 1 to 30 bytes
 * to descriptor 77, and fails to open a file three times. Given an argument, it sleeps twice.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The note that <sys/sdt.h> would make, for a signed int and an unsigned long. */
#define MARKER(name, semaphore, constraint, first, second)                 \
	__asm__ volatile("990: nop\n"                                      \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"    \
			 ".balign 4\n"                                     \
			 ".4byte 8, 992f - 991f, 3\n"                      \
			 ".asciz \"stapsdt\"\n"                            \
			 "991: .8byte 990b, 0, " semaphore "\n"            \
			 ".asciz \"shop\", \"" name "\", \"-4@%0 8@%1\"\n" \
			 "992: .balign 4\n"                                \
			 ".popsection" ::constraint(first),                \
			 "r"((unsigned long)(second)))

volatile unsigned short sale_semaphore __attribute__((section(".probes")));

/* Being weak, it gets all of its arguments, whether or not it uses them. */
__attribute__((weak)) void step(long number, const char *word);

void step(long number, const char *word __attribute__((unused)))
{
	volatile int in_memory = (int)-number;

	if (sale_semaphore)
		MARKER("sale", "sale_semaphore", "r", (int)-number, 2 * number);
	if (number % 2)
		MARKER("visit", "0", "m", in_memory, 1);
	else
		MARKER("visit", "0", "n", -7, 2);
}

/* To a demangler, they are a::vfs_read() and b::vfs_read(). */
void a_read(void) __asm__("_ZN1a8vfs_readEv");
void b_read(void) __asm__("_ZN1b8vfs_readEv");

void a_read(void)
{
}

void b_read(void)
{
}

static void *walk(void *unused)
{
	for (long number = 1; number <= 100; number++)
		step(number, "a\n<b>\033[1m");
	return unused;
}

int main(int argc, char **argv __attribute__((unused)))
{
	static char bytes[30], missing[] = "/no/such/file";
	pthread_t thread;
	int status;

	dup2(open("/dev/null", O_WRONLY), 77);
	for (size_t size = 1; size <= sizeof(bytes); size++)
		if (write(77, bytes, size) < 0)
			return 1;
	/* A probe cannot read a page that has not been touched. */
	*(volatile char *)missing = '/';
	for (int i = 0; i < 3; i++)
		open(missing, O_RDONLY);
	if (argc > 1 && (usleep(1000) || usleep(20000)))
		return 1;
	walk(NULL);
	if (pthread_create(&thread, NULL, walk, NULL) || pthread_join(thread, NULL) || setuid(1000))
		return 1;
	if (fork() == 0)
		_exit(walk(NULL) != NULL);
	return wait(&status) < 0 || status;
}
