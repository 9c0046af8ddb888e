// An exception that passes three frames, each with a destructor to run, and is caught in a fourth.
#include <cstdio>

namespace demo
{
volatile int steps;

struct guard {
	__attribute__((noinline)) ~guard()
	{
		steps = steps + 1;
	}
};

__attribute__((noinline)) void dive(int depth)
{
	guard held;

	if (!depth)
		throw 1;
	dive(depth - 1);
}

__attribute__((noinline)) void recover()
{
	steps = steps + 10;
}

__attribute__((noinline)) void attempt()
{
	try {
		dive(2);
	} catch (int) {
		recover();
	}
}
} // namespace demo

int main()
{
	demo::attempt();
	std::printf("total %d\n", demo::steps);
}
