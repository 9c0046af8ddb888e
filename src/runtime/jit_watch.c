#include "runtime/jit_watch.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/mapped_file.h"
#include "base/parallel.h"
#include "os/jit_file.h"
#include "os/mapping_path.h"
#include "os/process.h"
#include "runtime/hotspot/code_cache.h"
#include "runtime/map_follower.h"

enum {
	/* How closely the time of a line is known. */
	TICK_NS = 4 * NS_PER_MS,
	/* Most anonymous code never gets a map, so those without one are looked at less often. */
	TICKS_PER_SLOW_LOOK = 25,
	/* A look at a JVM goes over all its code, so it rests for this many times as long. */
	VM_REST_FACTOR = 50,
	VM_BUSY_REST_FACTOR = 10,
	/* Where its stacks are read, the names serve only to show its machinery. */
	VM_READ_REST_FACTOR = 300,
	BACKGROUND_SLOWDOWN = 25,
	REMEMBERED_FORKS = 256,
	/* A fork may be heard of after its parent has gone. */
	LINGER_NS = NS_PER_SECOND,
};

struct watched {
	uint32_t pid;
	bool has_ended;
	uint64_t ended_ns;
	struct map_follower map;
	uint64_t map_looked_ns;
	int dump_fd;
	/* Null unless it is a JVM that can be read. */
	struct hotspot *vm;
	uint64_t vm_found_ns, vm_looked_ns, vm_due_ns;
	/* What the sink has yet to get, with time marks. */
	struct buffer lines;
};

struct fork {
	uint32_t parent_pid, child_pid;
};

struct jit_watch {
	struct jit_sink *sink;
	struct notes *notes;
	/* What is taken to hold of a process that is gone before it is seen. */
	struct jit_author unseen;

	pthread_mutex_t lock;
	pthread_cond_t stop_requested;
	pthread_t thread;
	bool running, reads_stacks;
	/* By which ticks and rests are longer. */
	uint64_t slowdown;
	VEC(struct watched) processes;
	struct index_map index_of_pid;
	/*
	 * Each CPU has its own ring, so a fork may be heard of before the mapping that it copies.
	 */
	struct fork early_forks[REMEMBERED_FORKS];
	size_t early_fork_count;
};

/* @lines have come since the look at *@looked_ns, and this one began at @now_ns. */
static void add_lines(struct watched *process, const struct buffer *lines, uint64_t *looked_ns,
		      uint64_t now_ns)
{
	if (lines->bytes.count) {
		buffer_printf(&process->lines, JIT_MAP_TIME_MARK " %" PRIx64 "\n", *looked_ns);
		buffer_append(&process->lines, lines->bytes.items, lines->bytes.count);
	}
	*looked_ns = now_ns;
}

static void look_at_map(struct jit_watch *watch, struct watched *process)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	uint64_t now_ns = clock_monotonic_ns();

	notes_demote(watch->notes, map_follower_read(&process->map, &lines));
	add_lines(process, &lines, &process->map_looked_ns, now_ns);
}

static void look_at_vm(struct jit_watch *watch, struct watched *process)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	uint64_t now_ns = clock_monotonic_ns(), began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct sonde_error *error = hotspot_look(process->vm, &lines);
	uint64_t cost_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * watch->slowdown;

	/* While methods keep coming, a rest would cost their names if the JVM ended in it. */
	uint64_t factor = lines.bytes.count ? VM_BUSY_REST_FACTOR : VM_REST_FACTOR;
	uint64_t rest_ns = cost_ns * factor;

	/* A young JVM is still making its stubs, so the rests lengthen with its age. */
	if (watch->reads_stacks && hotspot_has_readable_stacks(process->vm))
		rest_ns = MIN(rest_ns + (now_ns - process->vm_found_ns) / 2,
			      cost_ns * VM_READ_REST_FACTOR);
	process->vm_due_ns = now_ns + rest_ns;
	add_lines(process, &lines, &process->vm_looked_ns, now_ns);
	if (!error)
		return;
	hotspot_free(TAKE(process->vm));
	error = error_wrap(error, "no names for the Java methods of process %" PRIu32,
			   process->pid);
	notes_demote(watch->notes, error_advise(error,
						"before the recording ends, run: jcmd %" PRIu32
						" Compiler.perfmap",
						process->pid));
}

static void let_go(struct watched *process)
{
	process->has_ended = true;
	process->ended_ns = clock_monotonic_ns();
	map_follower_close(&process->map);
	if (process->vm)
		hotspot_free(TAKE(process->vm));
}

static void look_at_all(struct jit_watch *watch, bool thorough)
{
	vec_for_each (process, &watch->processes) {
		if (process->has_ended)
			continue;

		bool is_gone = thorough && process_is_gone(process->pid);

		if (process->vm && !is_gone && clock_monotonic_ns() >= process->vm_due_ns)
			look_at_vm(watch, process);
		if (thorough || process->map.seen.st_size)
			look_at_map(watch, process);
		if (is_gone)
			let_go(process);
	}
}

static void *keep_looking(void *context)
{
	struct jit_watch *watch = context;
	LOCK_SCOPE(&watch->lock);

	for (unsigned int tick = 0; watch->running; tick++) {
		look_at_all(watch, tick % TICKS_PER_SLOW_LOOK == 0);

		uint64_t next_ns = clock_monotonic_ns() + TICK_NS * watch->slowdown;
		struct timespec next = { next_ns / NS_PER_SECOND, next_ns % NS_PER_SECOND };

		pthread_cond_clockwait(&watch->stop_requested, &watch->lock, CLOCK_MONOTONIC,
				       &next);
	}
	return NULL;
}

static struct sonde_error *watch_process(struct jit_watch *watch, uint32_t pid,
					 struct watched **process)
{
	struct index_map_entry *entry;
	bool added;

	TRY(vec_reserve(&watch->processes, 1));
	TRY(index_map_insert(&watch->index_of_pid, pid, &entry, &added));
	if (added) {
		entry->value = watch->processes.count++;
		watch->processes.items[entry->value] =
			(struct watched){ pid, .has_ended = true, .dump_fd = -1 };
	}
	/*
	 * If the PID is in use again, the new process's lines follow the old one's, with their
	 * times.
	 */
	*process = &watch->processes.items[entry->value];
	if (TAKE((*process)->has_ended)) {
		map_follower_open(&(*process)->map, pid, &watch->unseen);
		look_at_map(watch, *process);
	}
	if (watch->running)
		return NULL;

	int failure = thread_start(&watch->thread, keep_looking, watch);

	watch->running = !failure;
	return failure ? error_os(failure, "cannot start a thread") : NULL;
}

struct sonde_error *jit_watch_new(struct jit_sink *sink, struct notes *notes, bool reads_stacks,
				  bool is_background, struct jit_watch **watch)
{
	*watch = malloc(sizeof(**watch));
	if (!*watch)
		return error_no_memory();
	**watch = (struct jit_watch){ sink,
				      notes,
				      { geteuid(), clock_read_ns(CLOCK_REALTIME) },
				      PTHREAD_MUTEX_INITIALIZER,
				      PTHREAD_COND_INITIALIZER,
				      .reads_stacks = reads_stacks,
				      .slowdown = is_background ? BACKGROUND_SLOWDOWN : 1 };
	return NULL;
}

static struct sonde_error *open_dump(struct watched *process, const char *path)
{
	char root[PROCESS_PATH_BYTES];
	struct path_request where = { path, .root = process_root(process->pid, root) };

	TRY_WRAP(jit_file_open(where, &process->map.author, &process->dump_fd), "not using %s",
		 path);
	return NULL;
}

struct sonde_error *jit_watch_add_mapping(struct jit_watch *watch,
					  const struct mmap_record *mapping)
{
	bool is_dump = binary_path_is_jitdump(mapping->path);
	CLEANUP(hotspot_freep) struct hotspot *vm = NULL;
	uint32_t pid = mapping->pid;
	struct watched *process;

	TRY(hotspot_recognise(mapping, &vm));
	if (!vm && !is_dump && !binary_path_is_anonymous(mapping->path))
		return NULL;

	LOCK_SCOPE(&watch->lock);

	TRY(watch_process(watch, pid, &process));
	/* The launcher may load the JVM, and then start itself again. */
	if (vm) {
		hotspot_freep(&process->vm);
		process->vm = TAKE(vm);
		process->vm_found_ns = clock_monotonic_ns();
	}
	if (is_dump && process->dump_fd < 0)
		notes_demote(watch->notes, open_dump(process, mapping->path));
	for (size_t i = 0; i < MIN(watch->early_fork_count, REMEMBERED_FORKS); i++)
		if (watch->early_forks[i].child_pid && watch->early_forks[i].parent_pid == pid)
			TRY(watch_process(watch, TAKE(watch->early_forks[i]).child_pid, &process));
	return NULL;
}

struct sonde_error *jit_watch_add_fork(struct jit_watch *watch, uint32_t parent_pid,
				       uint32_t child_pid)
{
	LOCK_SCOPE(&watch->lock);
	struct watched *child;

	if (index_map_find(&watch->index_of_pid, parent_pid))
		return watch_process(watch, child_pid, &child);
	watch->early_forks[watch->early_fork_count++ % REMEMBERED_FORKS] =
		(struct fork){ parent_pid, child_pid };
	return NULL;
}

static void stop_looking(struct jit_watch *watch)
{
	pthread_mutex_lock(&watch->lock);

	bool was_running = watch->running;

	watch->running = false;
	pthread_cond_signal(&watch->stop_requested);
	pthread_mutex_unlock(&watch->lock);
	if (was_running)
		pthread_join(watch->thread, NULL);
}

static struct sonde_error *save_lines(struct jit_sink *sink, struct watched *process)
{
	CLEANUP(buffer_free) struct buffer lines = TAKE(process->lines);

	TRY(buffer_check(&lines));
	if (!lines.bytes.count)
		return NULL;
	return sink->save(sink,
			  &(struct jit_file){ JIT_FILE_MAP, process->pid,
					      cursor_over(lines.bytes.items, lines.bytes.count) });
}

/* No runtime leaves holes in its records, so a dump ends at the first. */
static struct sonde_error *save_dump(struct jit_sink *sink, const struct watched *process)
{
	CLEANUP(mapped_file_close) struct mapped_file dump = { 0 };
	off_t size_bytes = lseek(process->dump_fd, 0, SEEK_HOLE);

	if (size_bytes <= 0)
		return NULL;
	TRY(mapped_file_open(&dump, process->dump_fd, size_bytes, "a jitdump"));
	return sink->save(sink, &(struct jit_file){ JIT_FILE_DUMP, process->pid,
						    cursor_over(dump.bytes, dump.size_bytes) });
}

/* The sink has all their lines. One with a jitdump stays, as that is saved at the end. */
static void forget_ended(struct jit_watch *watch)
{
	uint64_t now_ns = clock_monotonic_ns();

	for (size_t i = watch->processes.count; i--;) {
		struct watched *process = &watch->processes.items[i];
		uint32_t pid = process->pid;

		if (!process->has_ended || process->dump_fd >= 0 ||
		    now_ns - process->ended_ns < LINGER_NS)
			continue;
		*process = watch->processes.items[--watch->processes.count];
		*index_map_find(&watch->index_of_pid, process->pid) = i;
		index_map_remove(&watch->index_of_pid, pid);
	}
}

void jit_watch_hand_over(struct jit_watch *watch)
{
	if (pthread_mutex_trylock(&watch->lock) != 0)
		return;
	vec_for_each (process, &watch->processes)
		notes_demote(watch->notes, save_lines(watch->sink, process));
	forget_ended(watch);
	pthread_mutex_unlock(&watch->lock);
}

void jit_watch_finish(struct jit_watch *watch)
{
	stop_looking(watch);
	vec_for_each (process, &watch->processes)
		process->vm_due_ns = 0;
	look_at_all(watch, true);
	jit_watch_hand_over(watch);
	vec_for_each (process, &watch->processes)
		notes_demote(watch->notes, save_dump(watch->sink, process));
}

void jit_watch_free(struct jit_watch *watch)
{
	if (!watch)
		return;
	stop_looking(watch);
	vec_for_each (process, &watch->processes) {
		let_go(process);
		closep(&process->dump_fd);
		buffer_free(&process->lines);
	}
	vec_free(&watch->processes);
	index_map_free(&watch->index_of_pid);
	free(watch);
}
