/* Two functions that a linker can fold, each with its own caller, and one that has a true alias. */
#define KEEP __attribute__((noinline))
#define SPIN(rounds) for (volatile long i = 0; i < (rounds); i++)

volatile int done;

void audit(void), zip(void), plain(void), nightly(void), weekly(void), by_pointer(void);

KEEP void audit(void)
{
	SPIN(40000000);
}
KEEP void zip(void)
{
	SPIN(40000000);
}
KEEP void plain(void)
{
	SPIN(40000001);
}
void second_name(void) __attribute__((alias("plain")));

KEEP void nightly(void)
{
	audit();
	done = 1;
}
KEEP void weekly(void)
{
	zip();
	done = 2;
}

KEEP void by_pointer(void)
{
	void (*volatile call)(void) = zip;

	call();
	done = 3;
}

int main(void)
{
	nightly();
	weekly();
	by_pointer();
	second_name();
	return done - 3;
}
