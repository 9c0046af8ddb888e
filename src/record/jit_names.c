#include "record/jit_names.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/file.h"
#include "base/parallel.h"
#include "binary/jit/jit_table.h"
#include "binary/recorded_names.h"
#include "os/jit_file.h"

/* A process's last names may come this long after its end. */
#define GRACE_NS NS_PER_SECOND

enum {
	/* A pass goes over all the names of a process, so it rests for this many times as long. */
	REST_FACTOR = 100
};

struct code_list {
	/* Never sealed, so it stays in the order of the file. */
	struct jit_table table;
	/* For each code so far. */
	VEC(bool) is_recorded;
};

struct process_names {
	struct code_list map, dump;
	u64_vec wanted;
	bool has_news;
	/* When it was found to have gone, or 0. */
	uint64_t gone_ns;
};

DEFINE_MAP(process_map, uint64_t, struct process_names, hash_u64, equal_u64)

struct jit_names {
	struct jit_sink sink;
	struct store *store;
	uint64_t recording_id;
	bool stores_maps;
	uint64_t next_pass_ns;

	pthread_mutex_t lock;
	struct process_map processes;
};

static struct sonde_error *find_process(struct jit_names *names, uint32_t pid,
					struct process_names **process)
{
	struct process_map_entry *entry;

	TRY(process_map_insert(&names->processes, pid, &entry, NULL));
	entry->value.has_news = true;
	*process = &entry->value;
	return NULL;
}

static struct sonde_error *add_lines(struct process_names *process, struct cursor lines)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_append(&text, lines.next, cursor_left(&lines));
	TRY(buffer_check(&text));
	return jit_table_add_map(&process->map.table, text.bytes.items, text.bytes.count);
}

/* The table's machine code goes stale with @dump, and is never looked at. */
static struct sonde_error *add_dump(struct jit_names *names, struct process_names *process,
				    const struct jit_file *dump)
{
	struct store_key key = store_key_jit_dump(names->recording_id, dump->pid, 0);
	char label[32];

	snprintf(label, sizeof(label), "jit-%" PRIu32 ".dump", dump->pid);

	struct sonde_error *damage = jit_table_add_dump(&process->dump.table, dump->content, true);

	if (!process->dump.table.codes.count)
		return damage ? error_wrap(damage, "%s", label) : NULL;
	/* A report says what is wrong with it. */
	sonde_error_free(damage);
	return names->store ? store_put_bytes(names->store, &key, label, dump->content.next,
					      cursor_left(&dump->content))
			    : NULL;
}

static struct sonde_error *save(struct jit_sink *sink, const struct jit_file *file)
{
	struct jit_names *names = container_of(sink, struct jit_names, sink);
	struct process_names *process;

	if (!cursor_left(&file->content))
		return NULL;

	LOCK_SCOPE(&names->lock);

	TRY(find_process(names, file->pid, &process));
	return file->kind == JIT_FILE_MAP ? add_lines(process, file->content)
					  : add_dump(names, process, file);
}

struct sonde_error *jit_names_new(struct store *store, uint64_t recording_id, bool stores_maps,
				  struct jit_names **names)
{
	*names = malloc(sizeof(**names));
	if (!*names)
		return error_no_memory();
	**names = (struct jit_names){
		{ save }, store, recording_id, stores_maps, .lock = PTHREAD_MUTEX_INITIALIZER
	};
	return NULL;
}

static void code_list_free(struct code_list *list)
{
	jit_table_free(&list->table);
	vec_free(&list->is_recorded);
}

static void process_names_free(struct process_names *process)
{
	code_list_free(&process->map);
	code_list_free(&process->dump);
	vec_free(&process->wanted);
}

void jit_names_free(struct jit_names *names)
{
	map_for_each (entry, &names->processes)
		process_names_free(&entry->value);
	process_map_free(&names->processes);
	free(names);
}

struct jit_sink *jit_names_sink(struct jit_names *names)
{
	return &names->sink;
}

struct sonde_error *jit_names_want(struct jit_names *names, struct binary *binary, uint64_t address)
{
	struct process_names *process;

	LOCK_SCOPE(&names->lock);

	/* What a process has inherited is named in the map of the ancestor that made it. */
	for (; binary; binary = binary_jit_parent(binary)) {
		TRY(find_process(names, binary_jit_pid(binary), &process));
		process->gone_ns = 0;
		TRY(vec_push(&process->wanted, address));
	}
	return NULL;
}

static void format_code(struct buffer *lines, const struct jit_code *code, uint64_t *marked_ns)
{
	if (code->time_ns != *marked_ns)
		buffer_printf(lines, JIT_MAP_TIME_MARK " %" PRIx64 "\n", code->time_ns);
	*marked_ns = code->time_ns;
	recorded_names_format(lines, &code->symbol, code->symbol.start);
}

static bool covers_any(const struct symbol *symbol, const u64_vec *sorted)
{
	size_t first = PARTITION_POINT(i, sorted->count, sorted->items[i] < symbol->start);

	return first < sorted->count && sorted->items[first] - symbol->start < symbol->size_bytes;
}

/* All the code that ever held an address is taken, so a reader chooses as it would from the map. */
static struct sonde_error *build_list(const struct process_names *process, struct code_list *list,
				      const char *key, struct buffer *records)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	uint64_t marked_ns = 0;

	TRY(vec_resize(&list->is_recorded, list->table.codes.count));
	for (size_t i = 0; i < list->table.codes.count; i++) {
		const struct jit_code *code = list->table.codes.items[i];

		if (list->is_recorded.items[i] || !covers_any(&code->symbol, &process->wanted))
			continue;
		list->is_recorded.items[i] = true;
		format_code(&lines, code, &marked_ns);
	}
	recorded_names_build(records, key, &lines);
	return NULL;
}

static struct sonde_error *build_process(const struct jit_names *names, uint32_t pid,
					 struct process_names *process, struct buffer *records)
{
	struct store_key stored = store_key_jit_map(names->recording_id, pid, 0);
	char key[STORE_KEY_TEXT_BYTES];

	store_key_format(&stored, key);
	sort_distinct_u64(&process->wanted);
	TRY(build_list(process, &process->map, key, records));
	return build_list(process, &process->dump, key, records);
}

struct sonde_error *jit_names_build(struct jit_names *names, bool is_last, struct buffer *records)
{
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!is_last && clock_monotonic_ns() < names->next_pass_ns)
		return NULL;

	LOCK_SCOPE(&names->lock);

	map_for_each (entry, &names->processes)
		if (entry->value.wanted.count && TAKE(entry->value.has_news))
			TRY(build_process(names, entry->key, &entry->value, records));
	names->next_pass_ns = clock_monotonic_ns() +
			      REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	return NULL;
}

void jit_names_rewind(struct jit_names *names)
{
	LOCK_SCOPE(&names->lock);

	map_for_each (entry, &names->processes) {
		entry->value.map.is_recorded.count = entry->value.dump.is_recorded.count = 0;
		entry->value.has_news = true;
	}
}

void jit_names_start_over(struct jit_names *names)
{
	jit_names_rewind(names);

	LOCK_SCOPE(&names->lock);

	map_for_each (entry, &names->processes)
		vec_free(&entry->value.wanted);
}

/* If the PID was in use before, the new lines follow the old ones, with their times. */
static struct sonde_error *store_map(const struct jit_names *names, uint32_t pid,
				     const struct jit_table *map)
{
	struct store_key key = store_key_jit_map(names->recording_id, pid, 0);
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	uint64_t marked_ns = UINT64_MAX;
	char label[32];

	if (!names->store || !names->stores_maps || !map->codes.count)
		return NULL;

	CLEANUP(closep) int earlier = store_get(names->store, &key);

	snprintf(label, sizeof(label), "/tmp/perf-%" PRIu32 ".map", pid);
	if (earlier >= 0)
		TRY(fd_read_all(earlier, label, SIZE_MAX / 2, &lines));
	vec_for_each (code, &map->codes)
		format_code(&lines, *code, &marked_ns);
	TRY(buffer_check(&lines));
	return store_put_bytes(names->store, &key, label, lines.bytes.items, lines.bytes.count);
}

static struct sonde_error *drop_process(struct jit_names *names, uint32_t pid)
{
	struct process_names *process = process_map_find(&names->processes, pid);
	struct sonde_error *error = store_map(names, pid, &process->map.table);

	process_names_free(process);
	process_map_remove(&names->processes, pid);
	return error;
}

struct sonde_error *jit_names_prune(struct jit_names *names, const struct process_news *news,
				    uint64_t needed_from_ns)
{
	CLEANUP(vec_free) u32_vec expired = { 0 };
	struct sonde_error *error = NULL;
	struct process_names *process;

	LOCK_SCOPE(&names->lock);

	vec_for_each (pid, &news->gone) {
		TRY(find_process(names, *pid, &process));
		process->gone_ns = news->now_ns;
	}
	map_for_each (entry, &names->processes) {
		process = &entry->value;
		if (index_map_find(&news->live, entry->key))
			process->gone_ns = 0;
		if (process->gone_ns && process->gone_ns + GRACE_NS < needed_from_ns &&
		    !(process->has_news && process->wanted.count))
			TRY(vec_push(&expired, entry->key));
	}
	vec_for_each (pid, &expired)
		error = error_first(error, drop_process(names, *pid));
	return error;
}

struct sonde_error *jit_names_store_maps(struct jit_names *names)
{
	LOCK_SCOPE(&names->lock);

	map_for_each (entry, &names->processes)
		TRY(store_map(names, entry->key, &entry->value.map.table));
	return NULL;
}
