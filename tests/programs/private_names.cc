/* Inlined functions that share plain names, each taking its own number of page faults. */
#include <sys/mman.h>

#define INLINE __attribute__((always_inline))
#define FAULT(pages)                    \
	for (int i = 0; i < pages; i++) \
		*(page += 4096) = 1;

static volatile char *page;

namespace
{
struct Reader {
	INLINE void run()
	{
		FAULT(10)
	}
};

struct Writer {
	INLINE inline void run();
};

void Writer::run()
{
	FAULT(20)
}
} // namespace

namespace jobs
{
INLINE static inline void run()
{
	FAULT(30)
}

void start()
{
	[]() INLINE { FAULT(40) }();
	[]() INLINE { FAULT(50) }();
}
} // namespace jobs

int main()
{
	page = (char *)mmap(0, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Reader().run();
	Writer().run();
	jobs::run();
	jobs::start();
}
