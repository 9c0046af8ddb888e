/* Native functions for Python to call, each of which tells by its name who has called it. */
#define LEAF(number)                                              \
	long leaf_##number(long rounds);                          \
	__attribute__((noinline)) long leaf_##number(long rounds) \
	{                                                         \
		volatile long sum = (number);                     \
		for (long i = 0; i < rounds; i++)                 \
			sum += i;                                 \
		return sum;                                       \
	}

LEAF(0)
LEAF(1)
LEAF(2)
LEAF(3)
LEAF(4)
LEAF(5)
LEAF(6)
LEAF(7)

long call_back(long (*function)(void));

long call_back(long (*function)(void))
{
	volatile long result = function();

	return result;
}
