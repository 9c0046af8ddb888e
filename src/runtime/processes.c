#include "runtime/processes.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "capture/files.h"
#include "os/mapping_path.h"
#include "os/memory.h"
#include "os/process.h"

#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)

enum {
	/* A runtime with fewer samples than this does not change the answer. */
	NOTABLE_SAMPLES = 20,
	OVERFLOW_USER = 65534,
};

/* A binary that is a runtime. It is kept to the end, as readers point at it. */
struct runtime_file {
	const struct runtime *runtime;
	char *path;
	struct image_symbols symbols;
	uint32_t unread_samples;
};

struct entry {
	struct runtime_process process;
	struct runtime_file *file;
	bool is_probed, has_exited;
	/* Why it is not read. */
	struct sonde_error *obstacle;
};

struct process_change {
	enum {
		CHANGE_FORK,
		CHANGE_EXEC,
		CHANGE_MAPPING,
		CHANGE_EXIT
	} kind;
	uint64_t time_ns;
	pid_t pid, parent_pid;
	struct runtime_file *file;
	uint64_t bias;
};

typedef VEC(struct process_change) process_change_vec;

DEFINE_MAP(file_map, uint64_t, struct runtime_file *, hash_u64, equal_u64)
DEFINE_MAP(time_map, uint64_t, uint64_t, hash_u64, equal_u64)
DEFINE_MAP(entry_map, uint64_t, struct entry, hash_u64, equal_u64)

struct runtime_processes {
	struct notes *notes;
	/* By files_identity(). Null for a file that is no runtime. */
	struct file_map files;
	/* Those of this round, and in order those of the last round that had any. */
	process_change_vec changes, applied;
	uint64_t serial, swept_ns;
	struct runtime_needs needs;

	pthread_mutex_t lock;
	struct entry_map entries;
};

struct sonde_error *runtime_processes_new(struct notes *notes, struct runtime_processes **processes)
{
	*processes = malloc(sizeof(**processes));
	if (!*processes)
		return error_no_memory();
	**processes = (struct runtime_processes){ notes, .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

static void runtime_file_free(struct runtime_file *file)
{
	if (!file)
		return;
	image_symbols_free(&file->symbols);
	free(file->path);
	free(file);
}
DEFINE_CLEANUP(struct runtime_file, runtime_file_free)

void runtime_processes_free(struct runtime_processes *processes)
{
	if (!processes)
		return;
	map_for_each (file, &processes->files)
		runtime_file_free(file->value);
	map_for_each (entry, &processes->entries)
		sonde_error_free(entry->value.obstacle);
	file_map_free(&processes->files);
	entry_map_free(&processes->entries);
	vec_free(&processes->changes);
	vec_free(&processes->applied);
	free(processes);
}

static struct sonde_error *recognise(struct runtime_processes *processes,
				     const struct mmap_record *mapping,
				     struct runtime_file **result)
{
	uint64_t identity = files_identity(mapping);
	struct runtime_file **known = file_map_find(&processes->files, identity);

	*result = known ? *known : NULL;
	if (known)
		return NULL;

	CLEANUP(closep) int fd = files_open_mapped(mapping);
	CLEANUP(runtime_file_freep) struct runtime_file *file = calloc(1, sizeof(*file));

	/* Another process may lead to it. */
	if (fd < 0)
		return NULL;
	if (!file || !(file->path = strdup(mapping->path)))
		return error_no_memory();
	if (image_symbols_load(fd, &file->symbols))
		file->runtime = runtime_recognise(&file->symbols);
	TRY(file_map_set(&processes->files, identity, file->runtime ? file : NULL));
	if (file->runtime)
		*result = TAKE(file);
	return NULL;
}

/* V8 maps a part of its code a second time, which says nothing of where the rest is. */
static bool starts_segment(const struct image_symbols *symbols, const struct mmap_record *mapping)
{
	vec_for_each (segment, &symbols->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    segment->p_offset - mapping->file_offset < mapping->size_bytes)
			return true;
	return false;
}

static struct sonde_error *note_mapping(struct runtime_processes *processes,
					const struct record *record, struct process_change change)
{
	struct mmap_record mapping;

	TRY(record_decode_mmap(record, &mapping));
	if (!mapping.executable || mapping.in_kernel || *mapping.path != '/' ||
	    binary_path_is_anonymous(mapping.path))
		return NULL;
	TRY(recognise(processes, &mapping, &change.file));
	if (!change.file || !starts_segment(&change.file->symbols, &mapping) ||
	    !image_find_bias(&change.file->symbols, mapping.start, mapping.file_offset,
			     &change.bias))
		return NULL;
	change.pid = mapping.pid;
	return vec_push(&processes->changes, change);
}

struct sonde_error *runtime_processes_note(struct runtime_processes *processes,
					   const struct meta *meta, const struct record *record)
{
	struct task_record task;
	struct origin origin;

	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		TRY(record_decode_task(record, &task));
		if (task.pid != task.tid)
			return NULL;
		return vec_push(&processes->changes,
				(struct process_change){ record->type == PERF_RECORD_FORK
								 ? CHANGE_FORK
								 : CHANGE_EXIT,
							 task.time_ns, task.pid, task.parent_pid });
	}
	if (record->type != PERF_RECORD_MMAP2 &&
	    !(record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return NULL;
	TRY(record_decode_origin(meta, record, &origin));
	if (record->type == PERF_RECORD_MMAP2)
		return note_mapping(processes, record,
				    (struct process_change){ CHANGE_MAPPING, origin.time_ns });
	return vec_push(&processes->changes,
			(struct process_change){ CHANGE_EXEC, origin.time_ns, origin.pid });
}

static void forget(struct runtime_processes *processes, pid_t pid)
{
	struct entry *entry = entry_map_find(&processes->entries, pid);

	if (!entry)
		return;
	sonde_error_free(entry->obstacle);
	entry_map_remove(&processes->entries, pid);
}

static struct sonde_error *add(struct runtime_processes *processes, pid_t pid,
			       struct runtime_file *file, uint64_t bias)
{
	struct runtime_image image = { file->runtime, file->path, &file->symbols, bias, pid };
	/* Nobody, if it is gone already. */
	struct jit_author author = { OVERFLOW_USER, clock_read_ns(CLOCK_REALTIME) };

	jit_author_identify(pid, &author);
	forget(processes, pid);
	processes->needs.prompt_starts += file->runtime->needs_prompt_reads;
	return entry_map_set(&processes->entries, pid,
			     (struct entry){ { image, author, ++processes->serial }, file });
}

static struct sonde_error *apply(struct runtime_processes *processes,
				 const struct process_change *change)
{
	struct entry *entry =
		entry_map_find(&processes->entries,
			       change->kind == CHANGE_FORK ? change->parent_pid : change->pid);

	switch (change->kind) {
	case CHANGE_FORK:
		if (entry)
			return add(processes, change->pid, entry->file, entry->process.image.bias);
		forget(processes, change->pid);
		return NULL;
	case CHANGE_EXEC:
		forget(processes, change->pid);
		return NULL;
	case CHANGE_MAPPING:
		/*
		 * One runtime may load another, or map its own code again. The first is the host.
		 */
		if (entry && entry->file->runtime->read)
			return NULL;
		return add(processes, change->pid, change->file, change->bias);
	case CHANGE_EXIT:
		/* Its other threads may run on. */
		if (entry)
			entry->has_exited = true;
	}
	return NULL;
}

static struct sonde_error *sweep(struct runtime_processes *processes)
{
	CLEANUP(vec_free) int_vec gone = { 0 };

	map_for_each (entry, &processes->entries)
		if (entry->value.has_exited && process_is_gone(entry->key))
			TRY(vec_push(&gone, entry->key));
	vec_for_each (pid, &gone)
		forget(processes, *pid);
	processes->swept_ns = clock_monotonic_ns();
	return NULL;
}

static void sum_up_needs(struct runtime_processes *processes)
{
	struct runtime_needs *needs = &processes->needs;

	*needs = (struct runtime_needs){ needs->prompt_starts };
	map_for_each (entry, &processes->entries) {
		const struct runtime *runtime = entry->value.file->runtime;

		if (entry->value.obstacle)
			continue;
		needs->has_prompt_reads |= runtime->needs_prompt_reads;
		if (runtime->patience_ms &&
		    runtime->patience_ms < (needs->patience_ms ?: INT32_MAX))
			needs->patience_ms = runtime->patience_ms;
	}
}

static int compare_changes(const void *a, const void *b)
{
	const struct process_change *first = a, *second = b;

	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first->kind, second->kind);
}

static bool is_after(const struct time_map *times, pid_t pid, uint64_t time_ns)
{
	const uint64_t *since_ns = time_map_find(times, pid);

	return since_ns && *since_ns < time_ns;
}

static struct sonde_error *keep_earliest(struct time_map *times,
					 const struct process_change *change)
{
	if (is_after(times, change->pid, change->time_ns))
		return NULL;
	return time_map_set(times, change->pid, change->time_ns);
}

/*
 * Rings are read one after another, so a fork may come a round after its child has mapped a runtime
 * on another CPU. What should have followed such a change is applied again.
 */
static struct sonde_error *recall_overtakers(struct runtime_processes *processes)
{
	CLEANUP(time_map_free) struct time_map earliest = { 0 };

	/* One with no time says how things stand now. */
	vec_for_each (change, &processes->changes)
		if (change->time_ns)
			TRY(keep_earliest(&earliest, change));
	vec_for_each (change, &processes->applied) {
		if (!is_after(&earliest, change->pid, change->time_ns) &&
		    !(change->kind == CHANGE_FORK &&
		      is_after(&earliest, change->parent_pid, change->time_ns)))
			continue;
		TRY(keep_earliest(&earliest, change));
		TRY(vec_push(&processes->changes, *change));
	}
	return NULL;
}

static struct sonde_error *apply_round(struct runtime_processes *processes)
{
	TRY(recall_overtakers(processes));
	vec_sort(&processes->changes, compare_changes);
	vec_for_each (change, &processes->changes)
		TRY(apply(processes, change));
	vec_free(&processes->applied);
	processes->applied = TAKE(processes->changes);
	return NULL;
}

struct sonde_error *runtime_processes_update(struct runtime_processes *processes,
					     struct runtime_needs *needs)
{
	bool is_sweep_due = clock_monotonic_ns() - processes->swept_ns > SWEEP_INTERVAL_NS;

	if (processes->changes.count || is_sweep_due) {
		LOCK_SCOPE(&processes->lock);
		if (processes->changes.count)
			TRY(apply_round(processes));
		if (is_sweep_due)
			TRY(sweep(processes));
		sum_up_needs(processes);
	}
	*needs = processes->needs;
	return NULL;
}

static struct sonde_error *find_obstacle(const struct runtime_image *image)
{
	const struct runtime *runtime = image->runtime;
	struct memory memory = { image->pid };

	if (!runtime->read) {
		struct sonde_error *error =
			error_new(SONDE_ERROR_UNSUPPORTED, "sonde does not read this runtime");

		return runtime->remedy ? error_advise(error, "%s", runtime->remedy) : error;
	}
	if (sizeof(void *) != sizeof(uint64_t))
		return error_new(SONDE_ERROR_UNSUPPORTED, "only 64-bit runtimes are read");
	memory_word(&memory, runtime_image_code(image).start);
	if (memory.errnum == ENOSYS)
		return error_os(memory.errnum, "cannot read its memory");
	if (memory.errnum != EPERM)
		return NULL;
	return error_advise(
		error_os(memory.errnum, "cannot read its memory"),
		"run as root, or set kernel.yama.ptrace_scope=0\n"
		"it takes the right to trace it, which 'sonde record -- COMMAND' has too");
}

void runtime_processes_count(struct runtime_processes *processes, pid_t pid)
{
	LOCK_SCOPE(&processes->lock);
	struct entry *entry = entry_map_find(&processes->entries, pid);

	if (!entry)
		return;
	if (!entry->is_probed && !entry->obstacle)
		entry->obstacle = find_obstacle(&entry->process.image);
	entry->is_probed = true;
	if (!entry->obstacle || ++entry->file->unread_samples != NOTABLE_SAMPLES ||
	    jit_process_writes_names(pid))
		return;

	const char *name = entry->file->runtime->name;

	notes_warn(processes->notes, "process %d is %s, and only its native frames are shown: %s",
		   pid, name, sonde_error_message(entry->obstacle));
}

bool runtime_processes_find(struct runtime_processes *processes, pid_t pid,
			    struct runtime_process *process)
{
	LOCK_SCOPE(&processes->lock);
	const struct entry *entry = entry_map_find(&processes->entries, pid);

	if (!entry || entry->obstacle || !entry->file->runtime->read)
		return false;
	*process = entry->process;
	return true;
}

void runtime_processes_give_up(struct runtime_processes *processes, pid_t pid,
			       struct sonde_error *reason)
{
	LOCK_SCOPE(&processes->lock);
	struct entry *entry = entry_map_find(&processes->entries, pid);

	if (entry && !entry->obstacle)
		entry->obstacle = reason;
	else
		sonde_error_free(reason);
}
