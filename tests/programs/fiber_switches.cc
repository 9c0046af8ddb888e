/* Does little but switch between two of Boost's fibers. */
#include <boost/context/fiber.hpp>
#include <ctime>

using boost::context::fiber;

extern "C" __attribute__((noipa)) void switch_often(fiber &other)
{
	for (int i = 0; i < 10000; i++)
		other = std::move(other).resume();
}

int main()
{
	fiber other([](fiber &&home) {
		while (clock() < CLOCKS_PER_SEC / 3)
			switch_often(home);
		return std::move(home);
	});

	while (other)
		other = std::move(other).resume();
}
