/* Has the symbols by which CPython is known, and the version of a release to come. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
char _PyRuntime[4096];

int PyEval_EvalFrameEx(void);

__attribute__((noinline)) int PyEval_EvalFrameEx(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		continue;
	return 0;
}

int main(void)
{
	volatile int status = PyEval_EvalFrameEx();

	return status;
}
