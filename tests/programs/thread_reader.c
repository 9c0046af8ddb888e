/*
 * usage: thread_reader STEP[=ARGUMENT]...
 * Takes <sonde/thread.h> through the steps in the table below. Each reading that is printed is a
 * line of JSON.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sonde/thread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "known_work.h"

#define UNUSED __attribute__((unused))

enum {
	EVENT_LIMIT = 32,
	READER_LIMIT = 16,
	RIVAL_INSTRUCTIONS = 250000
};

struct reader {
	struct sonde_thread *handle;
	const char *events;
	size_t event_count;
	struct sonde_reading readings[EVENT_LIMIT];
	uint64_t cpu_time_ns;
	/* Of the first event, from one read to the next. */
	uint64_t largest_step;
};

static struct sonde_thread_options options = { .size = sizeof(options) };
static struct reader readers[READER_LIMIT];
static size_t reader_count;

static void fail(const char *message)
{
	fprintf(stderr, "%s\n", message);
	exit(1);
}

static void check(struct sonde_error *error)
{
	if (error)
		fail(sonde_error_message(error));
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static void open_reader(struct reader *reader, const char *events)
{
	*reader = (struct reader){ .events = events, .event_count = 1 };
	for (const char *letter = events; *letter; letter++)
		reader->event_count += *letter == ',';
	check(sonde_thread_open(events, &options, &reader->handle));
}

static void update(struct reader *reader)
{
	struct sonde_reading now[EVENT_LIMIT], *last = reader->readings;
	uint64_t cpu_time_ns;

	check(sonde_thread_read(reader->handle, now, &cpu_time_ns));
	if (now[0].count - last[0].count > reader->largest_step)
		reader->largest_step = now[0].count - last[0].count;
	for (size_t i = 0; i < reader->event_count; i++) {
		if (now[i].count < last[i].count || now[i].enabled_ns < last[i].enabled_ns ||
		    now[i].running_ns < last[i].running_ns || cpu_time_ns < reader->cpu_time_ns)
			fail("a reading went backwards");
		if (now[i].running_ns > now[i].enabled_ns)
			fail("an event ran for longer than it was enabled");
		last[i] = now[i];
	}
	reader->cpu_time_ns = cpu_time_ns;
}

static void print(const struct reader *reader)
{
	static const char *const paths[] = { [SONDE_READ_SHARED] = "shared",
					     [SONDE_READ_REGISTER] = "register",
					     [SONDE_READ_SYSCALL] = "syscall" };
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	printf("{\"path\": \"%s\", \"reason\": \"", paths[sonde_thread_path(reader->handle)]);
	for (const char *letter = sonde_thread_path_reason(reader->handle); *letter; letter++)
		putchar(strchr("\n\"\\", *letter) ? ' ' : *letter);
	printf("\", \"tid\": %d, \"switches\": %ld, \"cpu_time_ns\": %" PRIu64
	       ", \"largest_step\": %" PRIu64 ", \"events\": [",
	       gettid(), usage.ru_nvcsw + usage.ru_nivcsw, reader->cpu_time_ns,
	       reader->largest_step);
	for (size_t i = 0; i < reader->event_count; i++)
		printf("%s{\"count\": %" PRIu64 ", \"enabled_ns\": %" PRIu64
		       ", \"running_ns\": %" PRIu64 "}",
		       i ? ", " : "", reader->readings[i].count, reader->readings[i].enabled_ns,
		       reader->readings[i].running_ns);
	puts("]}");
	fflush(stdout);
}

static void set_option(const char *option)
{
	options.no_leader = strcmp(option, "no_leader") == 0;
	options.syscall_only = strcmp(option, "syscall_only") == 0;
	options.leader = options.no_leader || options.syscall_only || !*option ? NULL : option;
}

static void open_another(const char *events)
{
	open_reader(&readers[reader_count++], events);
}

static void close_latest(const char *argument UNUSED)
{
	sonde_thread_close(readers[--reader_count].handle);
}

static void print_all(const char *argument UNUSED)
{
	for (size_t i = 0; i < reader_count; i++)
		update(&readers[i]);
	for (size_t i = 0; i < reader_count; i++)
		print(&readers[i]);
}

static void run(const char *count)
{
	run_instructions(number(count));
}

static void fault(const char *count)
{
	take_faults(number(count));
}

static void read_often(const char *count)
{
	update(readers);
	readers->largest_step = 0;
	for (long i = number(count); i > 0; i--)
		update(readers);
}

static void move(pid_t tid, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(tid, sizeof(cpus), &cpus) < 0)
		fail("cannot move to another CPU");
}

static void move_to(const char *cpu)
{
	move(0, number(cpu));
}

static void put_first(pid_t tid)
{
	if (sched_setscheduler(tid, SCHED_FIFO, &(struct sched_param){ 1 }) < 0)
		fail("cannot make a real-time thread");
}

static void keep_cpu(const char *argument UNUSED)
{
	put_first(0);
}

/* It wakes at odd moments, and so catches the reader anywhere. */
static void start_rival(const char *kind)
{
	pid_t victim = getpid(), rival = fork();

	if (rival) {
		put_first(rival);
		return;
	}
	for (int round = 0; getppid() == victim; round++) {
		nanosleep(&(struct timespec){ .tv_nsec = 30000 + round * 37 % 5000 }, NULL);
		run_instructions(RIVAL_INSTRUCTIONS);
		if (strcmp(kind, "moves") == 0) {
			move(victim, round % 2);
			move(0, round % 2);
		}
	}
	_exit(0);
}

static void run_shell(const char *command)
{
	if (system(command))
		fail(command);
}

static void expect_refusal(void)
{
	struct sonde_error *error = sonde_thread_read(readers->handle, readers[1].readings, NULL);

	if (!error || sonde_error_code(error) != SONDE_ERROR_USAGE)
		fail("another thread's reader was not refused");
	sonde_error_free(error);
}

static void fault_in_child(const char *count)
{
	int status;

	if (fork()) {
		if (wait(&status) < 0 || status)
			fail("the child failed");
		return;
	}
	expect_refusal();
	close_latest(NULL);
	open_another(readers->events);
	fault(count);
	print_all(NULL);
	close_latest(NULL);
	_exit(0);
}

/* It leaves its reader open. */
static void *fault_and_exit(void *count)
{
	struct reader reader;

	expect_refusal();
	open_reader(&reader, readers->events);
	fault(count);
	update(&reader);
	print(&reader);
	return reader.handle;
}

static void fault_in_thread(const char *count)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, fault_and_exit, (void *)count) ||
	    pthread_join(thread, NULL))
		fail("cannot run a thread");
}

static void die(const char *argument UNUSED)
{
	raise(SIGKILL);
}

static const struct {
	const char *name;
	void (*take)(const char *argument);
} steps[] = {
	{ "option", set_option },
	{ "open", open_another },
	{ "close", close_latest },
	{ "print", print_all },
	{ "run", run },
	{ "faults", fault },
	{ "reads", read_often },
	{ "cpu", move_to },
	{ "keep-cpu", keep_cpu },
	{ "rival", start_rival },
	{ "sh", run_shell },
	{ "child", fault_in_child },
	{ "die", die },
	{ "thread", fault_in_thread },
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		size_t step = 0;

		while (strcmp(steps[step].name, name) != 0)
			if (++step == sizeof(steps) / sizeof(*steps))
				fail("there is no such step");
		steps[step].take(argv[i] ? argv[i] : "");
	}
	return 0;
}
