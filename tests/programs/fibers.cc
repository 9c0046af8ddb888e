/*
 * usage: fibers makecontext | boost | RETURN_ADDRESS
 * Takes 200 page faults in a fiber, on a stack that held other bytes. With a number it switches
 * stacks by hand, as small libraries do, and leaves that where the return address would be.
 */
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
#include <unistd.h>
#ifdef WITH_BOOST
#include <boost/context/fiber.hpp>
#endif

alignas(4096) static volatile char pages[200][4096];
alignas(16) static char stack[1 << 16];

extern "C" __attribute__((noipa)) void touch()
{
	for (auto &page : pages)
		page[0] = 1;
}

extern "C" __attribute__((noipa)) void fiber_body()
{
	touch();
	_exit(0);
}

static void switch_by_hand([[maybe_unused]] unsigned long return_address)
{
#ifdef __x86_64__
	__asm__ volatile("mov %0, %%rsp; push %1; jmp *%2" ::"r"(stack + sizeof(stack) - 64),
			 "r"(return_address), "r"(fiber_body));
#endif
}

int main(int, char **argv)
{
	static ucontext_t fiber;

	memset(stack, 0x5a, sizeof(stack));
	if (strcmp(argv[1], "makecontext") == 0) {
		getcontext(&fiber);
		fiber.uc_stack = { stack, 0, sizeof(stack) };
		makecontext(&fiber, fiber_body, 0);
		setcontext(&fiber);
	}
#ifdef WITH_BOOST
	if (strcmp(argv[1], "boost") == 0)
		boost::context::fiber([](boost::context::fiber &&home) {
			fiber_body();
			return std::move(home);
		}).resume();
#endif
	switch_by_hand(strtoul(argv[1], nullptr, 0));
	return 1;
}
