#include "selftest/loops.h"

#include "base/clock.h"

/* This runs here, so it is the one place where the build's architecture decides. */
#if defined(__x86_64__) || defined(__i386__)
#define SUBTRACT "sub $1, %0"
#define BRANCH "jnz 1b"
#elif defined(__aarch64__) || defined(__arm__)
#define SUBTRACT "subs %0, %0, #1"
#define BRANCH "bne 1b"
#elif defined(__riscv)
#define SUBTRACT "addi %0, %0, -1"
#define BRANCH "bnez %0, 1b"
#else
#define SUBTRACT ""
#define BRANCH ""
#endif

#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ": "

enum {
	/* Enough to make a look at the clock a slight part of the work. */
	ROUNDS_BETWEEN_LOOKS = 1 << 20,
	STEPS_BETWEEN_LOOKS = 1 << 14,
	/* A power of two. */
	CHASE_LINKS = 1 << 24,
};

struct sonde_error *loop_require(void)
{
	return sizeof(BRANCH) > 1 ? NULL
				  : error_new(SONDE_ERROR_UNSUPPORTED,
					      "sonde has no known loop for this architecture");
}

/* A second copy would define the labels again. */
__attribute__((noinline, used)) void loop_run(unsigned long rounds)
{
	__asm__ volatile(LABEL(loop_start) "1: " SUBTRACT "\n" LABEL(loop_branch) BRANCH
			 : "+r"(rounds)
			 :
			 : "cc");
}

/* Through this, so that the compiler makes no copy of the function for a constant argument. */
static void (*const volatile run)(unsigned long rounds) = loop_run;

uint64_t loop_run_for(uint64_t time_ns)
{
	uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + time_ns, rounds = 0;

	for (; clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns; rounds += ROUNDS_BETWEEN_LOOKS)
		run(ROUNDS_BETWEEN_LOOKS);
	return rounds * LOOP_INSTRUCTIONS;
}

void guess_for(uint64_t time_ns)
{
	uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + time_ns;

	for (uint64_t dice = 1; clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
		for (int i = 0; i < STEPS_BETWEEN_LOOKS; i++) {
			dice = dice * UINT64_C(6364136223846793005) + 1;
			/* The compiler cannot turn this into a conditional move. */
			if (dice >> 63)
				__asm__ volatile("nop");
		}
	}
}

struct sonde_error *chase_init(struct chase *chase)
{
	*chase = (struct chase){ malloc(CHASE_LINKS * sizeof(uint32_t)),
				 CHASE_LINKS * sizeof(uint32_t) };
	if (!chase->links)
		return error_no_memory();
	/* A congruential generator with these constants visits every link before it repeats. */
	for (uint64_t i = 0; i < CHASE_LINKS; i++)
		chase->links[i] = (i * 1664525 + 1013904223) % CHASE_LINKS;
	return NULL;
}

void chase_run_for(const struct chase *chase, uint64_t time_ns)
{
	uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + time_ns;
	const volatile uint32_t *links = chase->links;

	for (uint32_t at = 0; clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (int i = 0; i < STEPS_BETWEEN_LOOKS; i++)
			at = links[at];
}

void chase_free(struct chase *chase)
{
	free(chase->links);
}
