/* The program of the manual's examples. With an argument of "serve", it goes on until killed. */
#include <string.h>
#include <unistd.h>

#ifndef WORK
#define WORK 10000000
#endif

static volatile unsigned int total;

__attribute__((noinline)) static void parse_line(int length)
{
	for (int i = 0; i < length; i++)
		total = total * 31 + i;
}

__attribute__((noinline)) static void handle_request(int length)
{
	parse_line(length);
	total++;
}

int main(int argc, char **argv)
{
	while (argc > 1 && strcmp(argv[1], "serve") == 0) {
		handle_request(100);
		usleep(5000);
	}
	handle_request(WORK);
	return 0;
}
