// Spends its time in functions that differ only in their parameters, and in some others.
#ifdef INLINED
#define KEEP inline __attribute__((always_inline))
#else
#define KEEP __attribute__((noipa))
#endif
#define SPIN(rounds) for (volatile long i = 0; i < (rounds); i++)

KEEP void convert(int)
{
	SPIN(60000000);
}
KEEP void alone(int)
{
	SPIN(20000001);
}
#ifndef FEWER
KEEP void convert(const char *)
{
	SPIN(20000002);
}
#endif

namespace
{
KEEP void hidden()
{
	SPIN(20000003);
}
} // namespace

template <class Signature> struct Box {
	KEEP Box()
	{
		SPIN(20000004);
	}
	KEEP void get()
	{
		SPIN(20000005);
	}
	KEEP void get() const
	{
		SPIN(20000006);
	}
	KEEP void operator()(int)
	{
		SPIN(20000007);
	}
	KEEP void operator()(long)
	{
		SPIN(20000008);
	}
};

int main()
{
	Box<int(int)> box;

	convert(1);
	alone(1);
#ifndef FEWER
	convert("one");
#endif
	hidden();
	box.get();
	static_cast<const Box<int(int)> &>(box).get();
	box(1);
	box(1L);
}
