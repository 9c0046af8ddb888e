/*
 * usage: known_split INSTRUCTIONS
 * Three quarters of them run in price(), and the rest in score(), in turns of uneven lengths.
 */
#include "known_work.h"

__attribute__((noinline)) static void price(long count)
{
	run_instructions(3 * count);
}

__attribute__((noinline)) static void score(long count)
{
	run_instructions(count);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	for (long left = strtol(argv[1], NULL, 10), turn = 1; left > 0; turn = turn * 75 % 1009) {
		long count = (500 + turn) * 250;

		price(count);
		score(count);
		left -= 4 * count;
	}
	return 0;
}
