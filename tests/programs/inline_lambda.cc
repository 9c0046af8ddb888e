/* GCC describes a lambda's code inside its class, inside the function that defines it. */
namespace shapes
{
struct Circle {
	__attribute__((always_inline)) void draw(int)
	{
		__asm__ volatile(".globl marker\nmarker: nop"); /* in draw */
	}
};
} // namespace shapes

int main()
{
	auto paint = []() __attribute__((noinline))
	{
		shapes::Circle().draw(1); /* in paint */
	};
	paint();
}
