/*
 * usage: varied_stacks
 * Keeps a CPU busy at the ends of stacks that are 20 to 40 frames deep and seldom alike. The time
 * goes to nops, which cost an emulator next to nothing.
 */
#include <stdint.h>

#include "../tests/programs/known_work.h"

typedef void step(uint64_t path, int depth);

static step *const steps[8];

#define STEP(name)                                                           \
	__attribute__((noinline)) static void name(uint64_t path, int depth) \
	{                                                                    \
		volatile char frame[128] = { 0 };                            \
		if (depth)                                                   \
			steps[path % 8](path / 3, depth - 1);                \
		else                                                         \
			run_instructions(1000000);                           \
		frame[0]++;                                                  \
	}

STEP(parse)
STEP(check)
STEP(plan)
STEP(fetch)
STEP(join)
STEP(sort)
STEP(format)
STEP(send)

static step *const steps[8] = { parse, check, plan, fetch, join, sort, format, send };

int main(void)
{
	for (uint64_t path = 1;; path = path * 6364136223846793005 + 1442695040888963407)
		parse(path, 20 + (int)((path >> 32) % 20));
}
