/* Writes each library that it is given over ./plugin.so, loads that and runs it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WORK
__attribute__((noinline)) static void WORK(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		for (volatile long i = 0; i < 1000000; i++) {
		}
}

void run(void)
{
	WORK();
}
#else
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char command[4096];

		snprintf(command, sizeof(command), "cat %s >plugin.so", argv[i]);

		void *plugin = system(command) == 0 ? dlopen("./plugin.so", RTLD_NOW) : NULL;

		if (!plugin)
			return 1;
		((void (*)(void))dlsym(plugin, "run"))();
		dlclose(plugin);
	}
	return 0;
}
#endif
