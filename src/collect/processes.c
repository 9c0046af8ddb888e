#include "collect/processes.h"

#include <limits.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "os/cgroup.h"
#include "os/process.h"
#include "perfdata/build.h"
#include "perfdata/process_fact.h"

#define ELLIPSIS " ... "

enum {
	/* Of a longer command line both ends are kept, since a compiler's files come last. */
	COMMAND_LINE_BYTES = 4096,
};

/*
 * The kernel announces an exec before it has put the arguments in place, and in between the
 * process may have to wait for a CPU or a disk.
 */
#define ARGUMENTS_WAIT_NS (10 * NS_PER_SECOND)

struct pending_exec {
	struct program_run run;
	uint64_t deadline_ns;
};

struct processes {
	struct collector collector;
	const struct capture_options *options;
	const struct sampler *sampler;
	const struct meta *meta;
	/* What was found at the start, until the first round takes it. */
	struct buffer opening;
	VEC(struct pending_exec) execs;
	struct buffer command_line, cgroups;
};

static struct processes *processes_of(struct collector *collector)
{
	return container_of(collector, struct processes, collector);
}

static bool read_command_line(pid_t pid, struct buffer *line)
{
	size_t half = (COMMAND_LINE_BYTES - strlen(ELLIPSIS)) / 2;

	buffer_clear(line);
	if (!process_read_file(pid, "cmdline", line))
		return false;
	vec_for_each (byte, &line->bytes)
		if (!*byte)
			*byte = ' ';
	/* A program that has given itself a title pads it. */
	while (line->bytes.count && *vec_last(&line->bytes) == ' ')
		line->bytes.items[--line->bytes.count] = '\0';
	if (line->bytes.count > COMMAND_LINE_BYTES) {
		char *tail = mempcpy(line->bytes.items + half, ELLIPSIS, strlen(ELLIPSIS));

		memmove(tail, line->bytes.items + line->bytes.count - half, half + 1);
		line->bytes.count = tail + half - line->bytes.items;
	}
	return line->bytes.count;
}

static void describe(struct processes *processes, struct program_run run, struct buffer *records)
{
	struct process_fact process = { run, slice_of(""),
					buffer_string(&processes->command_line) };

	buffer_clear(&processes->cgroups);
	if (process_read_file(run.pid, "cgroup", &processes->cgroups))
		process.cgroup = cgroup_of_process(buffer_string(&processes->cgroups));
	process.cgroup.length = MIN(process.cgroup.length, (size_t)PATH_MAX);
	process_fact_build(records, &process);
}

static void describe_running(struct processes *processes, pid_t pid)
{
	struct process_stat stat;

	if (!read_command_line(pid, &processes->command_line)) {
		if (!process_stat_read(pid, &stat))
			return;
		/* As ps shows the kernel's threads. */
		buffer_printf(&processes->command_line, "[%s]", stat.name);
	}
	describe(processes, (struct program_run){ pid }, &processes->opening);
}

static struct sonde_error *name_cgroup(void *builder, uint64_t id, const char *path)
{
	build_cgroup(builder, id, path);
	return NULL;
}

static struct sonde_error *name_all_cgroups(struct processes *processes)
{
	const struct meta_event *event = &processes->meta->events.items[0];
	struct builder builder = { &processes->opening, &event->attr,
				   event->ids.count ? event->ids.items[0] : 0 };
	CLEANUP(buffer_free) struct buffer root = { 0 };

	if ((event->attr.sample_type & PERF_SAMPLE_CGROUP) &&
	    !error_discard(cgroup_find_root(processes->options->machine, &root)))
		return cgroup_walk(buffer_string(&root), name_cgroup, &builder);
	return NULL;
}

static struct sonde_error *processes_open(struct collector *collector,
					  const struct capture_options *options,
					  const struct sampler *sampler, struct meta *meta,
					  struct buffer *records UNUSED)
{
	struct processes *processes = processes_of(collector);

	processes->options = options;
	processes->sampler = sampler;
	processes->meta = meta;
	return meta_add_fact(meta, FACT_PROCESSES_VERSION, PROCESSES_VERSION);
}

static struct sonde_error *processes_start(struct collector *collector)
{
	struct processes *processes = processes_of(collector);
	pid_t pid = 0;

	if (scope_is_system_wide(processes->options->scope)) {
		CLEANUP(closedirp) DIR *folder = opendir("/proc");

		while (folder && (pid = process_next_in(folder)) >= 0)
			describe_running(processes, pid);
	} else if (scope_is_attached(processes->options->scope)) {
		vec_for_each (place, &processes->sampler->sampled.places.list)
			if (place->pid != pid)
				describe_running(processes, pid = place->pid);
	}
	return name_all_cgroups(processes);
}

static void processes_admit(struct collector *collector, int32_t pid)
{
	describe_running(processes_of(collector), pid);
}

static struct sonde_error *processes_follow(struct collector *collector,
					    const struct record *record)
{
	struct processes *processes = processes_of(collector);
	struct comm_record comm;
	struct origin origin;

	if (record->type != PERF_RECORD_COMM || !(record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return NULL;
	TRY(record_decode_comm(record, &comm));
	TRY(record_decode_origin(processes->meta, record, &origin));

	struct pending_exec exec = { { comm.pid, origin.time_ns },
				     clock_monotonic_ns() + ARGUMENTS_WAIT_NS };

	/* /proc tells only of a process's latest exec, and the rings are read in no order. */
	vec_for_each (other, &processes->execs) {
		if (other->run.pid != comm.pid)
			continue;
		if (other->run.exec_ns < exec.run.exec_ns)
			*other = exec;
		return NULL;
	}
	return vec_push(&processes->execs, exec);
}

static struct sonde_error *processes_finish(struct collector *collector, struct buffer *records)
{
	struct processes *processes = processes_of(collector);
	size_t kept = 0;

	TRY(buffer_check(&processes->opening));
	buffer_append(records, processes->opening.bytes.items, processes->opening.bytes.count);
	buffer_free(&processes->opening);
	vec_for_each (exec, &processes->execs) {
		if (read_command_line(exec->run.pid, &processes->command_line))
			describe(processes, exec->run, records);
		else if (clock_monotonic_ns() < exec->deadline_ns &&
			 !process_is_gone(exec->run.pid))
			processes->execs.items[kept++] = *exec;
	}
	processes->execs.count = kept;
	return NULL;
}

static struct sonde_error *processes_poll(struct collector *collector, struct buffer *records,
					  bool *has_enough UNUSED)
{
	return processes_finish(collector, records);
}

static void processes_close(struct collector *collector)
{
	struct processes *processes = processes_of(collector);

	buffer_free(&processes->opening);
	vec_free(&processes->execs);
	buffer_free(&processes->command_line);
	buffer_free(&processes->cgroups);
	free(processes);
}

struct sonde_error *processes_new(struct collector **collector)
{
	struct processes *processes = malloc(sizeof(*processes));

	if (!processes)
		return error_no_memory();
	*processes = (struct processes){ { processes_open, processes_start, processes_follow,
					   processes_poll, processes_finish, processes_close,
					   .admit = processes_admit } };
	*collector = &processes->collector;
	return NULL;
}
