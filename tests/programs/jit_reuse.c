/*
 * Runs two functions for 100 ms of CPU time each at one address, under the command names "early"
 * and "late". Its argument says how it names them: "map", "dump", or "fork" for a map in which the
 * second function is a child's.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	NAME_BYTES = 16
};

extern const char __start_template[], __stop_template[];

__attribute__((section("template"), used, no_stack_protector)) static void count(int rounds)
{
	for (volatile int i = 0; i < rounds; i++) {
	}
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static FILE *open_dump(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 0, 0, getpid() };
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());

	FILE *dump = fopen(path, "w+");

	fwrite(header, sizeof(header), 1, dump);
	/* The mapping is how a profiler learns of the file. */
	void *marker = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);

	return marker == MAP_FAILED ? NULL : dump;
}

static void add_to_dump(FILE *dump, const char *code, size_t size, const char *name)
{
	struct {
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t address, code_address, code_size, index;
		char name[NAME_BYTES];
	} load = { 0,        sizeof(load) + size, now_ns(),        getpid(),
		   getpid(), (uintptr_t)code,     (uintptr_t)code, size,
		   now_ns() };

	snprintf(load.name, sizeof(load.name), "%s", name);
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(code, size, 1, dump);
	fflush(dump);
}

static void add_to_map(const char *code, size_t size, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "a");

	fprintf(map, "%p %zx %s\n", (const void *)code, size, name);
	fclose(map);
}

static void run_phase(char *code, FILE *dump, const char *command, const char *function)
{
	size_t size = __stop_template - __start_template;

	if (dump)
		add_to_dump(dump, code, size, function);
	else
		add_to_map(code, size, function);
	prctl(PR_SET_NAME, command);
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
		((void (*)(int))code)(1 << 18);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "map";
	FILE *dump = strcmp(mode, "dump") == 0 ? open_dump() : NULL;
	char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, __start_template, __stop_template - __start_template);
	__builtin___clear_cache(code, code + PAGE_BYTES);
	printf("%d\n", getpid());
	fflush(stdout);
	run_phase(code, dump, "early", "first tenant");
	/* Time for a recorder to notice the first name, however loaded the machine. */
	usleep(500000);
	if (strcmp(mode, "fork") == 0 && fork() > 0)
		return wait(NULL) < 0;
	run_phase(code, dump, "late", "second tenant");
	return 0;
}
