/*
 * usage: deep_frames FRAMES [unused]
 * Spins for 300 ms below that many frames of FRAME_BYTES, which it has filled or left unused.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 8
#endif

static void spin(void)
{
	while (clock() < 300 * (CLOCKS_PER_SEC / 1000))
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void descend(long frames, int is_filled)
{
	volatile char array[FRAME_BYTES];

	for (size_t i = 0; i < (is_filled ? sizeof(array) : 1); i++)
		array[i] = 0;
	if (frames > 1)
		descend(frames - 1, is_filled);
	else
		spin();
}

int main(int argc, char **argv)
{
	descend(strtol(argv[1], NULL, 10), argc == 2);
}
