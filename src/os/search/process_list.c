#include "os/search/process_list.h"

#include "base/file.h"
#include "base/near_names.h"
#include "base/parse.h"
#include "base/pattern.h"
#include "base/text.h"
#include "os/process.h"

enum {
	/* The kernel keeps this much of a program's name. */
	COMM_LENGTH = 15
};

struct listed_process *process_list_find(const struct process_list *list, pid_t pid)
{
	struct listed_process *items = list->items.items;
	size_t at = PARTITION_POINT(i, list->items.count, items[i].pid < pid);

	return at < list->items.count && items[at].pid == pid ? &items[at] : NULL;
}

struct sonde_error *process_list_expect(struct process_list *list, const char *name)
{
	CLEANUP(vec_free) string_vec paths = { 0 };

	if (!list->machine->read_ahead)
		return NULL;
	vec_for_each (process, &list->items) {
		const char *path = arena_printf(&list->arena, "/proc/%d/%s", process->pid, name);

		TRY(path ? vec_push(&paths, path) : error_no_memory());
	}
	return list->machine->read_ahead(list->machine, &paths);
}

size_t process_list_choose_descendants(struct process_list *list)
{
	size_t added = 0;

	/* IDs wrap around, so a child may come before its parent. */
	for (size_t before = SIZE_MAX; added != before;) {
		before = added;
		vec_for_each (process, &list->items) {
			const struct listed_process *parent =
				process_list_find(list, process->parent);

			if (process->is_chosen || !parent || !parent->is_chosen)
				continue;
			process->is_chosen = true;
			added++;
		}
	}
	return added;
}

static void drop_chosen(struct process_list *list)
{
	size_t kept = 0;

	vec_for_each (process, &list->items)
		if (!process->is_chosen)
			list->items.items[kept++] = *process;
	list->items.count = kept;
}

/* Chooses one that has ended. A process whose first thread has exited looks like a zombie. */
static struct sonde_error *read_process(struct process_list *list, struct listed_process *process,
					struct buffer *line)
{
	struct process_stat stat;

	process->is_chosen =
		error_discard(machine_read(list->machine, line, "/proc/%d/stat", process->pid)) ||
		!process_stat_parse(buffer_string(line), &stat) ||
		(strchr("ZX", stat.state) && stat.thread_count <= 1);
	if (process->is_chosen)
		return NULL;
	process->parent = stat.parent;
	process->name = arena_strdup(&list->arena, stat.name);
	return process->name ? NULL : error_no_memory();
}

struct sonde_error *process_list_read(struct process_list *list, const struct machine *machine)
{
	CLEANUP(vec_free) string_vec names = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	struct listed_process *self = NULL;
	uint64_t pid;

	list->machine = machine;
	TRY(machine_list(machine, &list->arena, &names, "/proc"));
	vec_for_each (name, &names)
		if (parse_u64(*name, &pid) && pid <= INT32_MAX)
			TRY(vec_push(&list->items, (struct listed_process){ (pid_t)pid }));
	TRY(process_list_expect(list, "stat"));
	vec_for_each (process, &list->items)
		TRY(read_process(list, process, &line));
	drop_chosen(list);

	if (!error_discard(machine_read(machine, &line, "/proc/self/stat")))
		self = process_list_find(list, atoi(buffer_string(&line)));
	if (self)
		self->is_chosen = true;
	process_list_choose_descendants(list);
	drop_chosen(list);
	return NULL;
}

void process_list_free(struct process_list *list)
{
	vec_free(&list->items);
	arena_free(&list->arena);
}

/* The command line has the rest of a name that the kernel has cut short. */
static struct sonde_error *complete_name(struct process_list *list, struct listed_process *process)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	if (strlen(process->name) != COMM_LENGTH ||
	    error_discard(machine_read(list->machine, &words, "/proc/%d/cmdline", process->pid)))
		return NULL;

	const char *program = path_last_part(buffer_string(&words));

	if (text_starts_with(program, process->name))
		process->name = arena_strdup(&list->arena, program);
	return process->name ? NULL : error_no_memory();
}

struct sonde_error *process_list_choose_named(struct process_list *list, const char *expression,
					      bool only_chosen)
{
	CLEANUP(pattern_freep) struct pattern *pattern = NULL;
	CLEANUP(buffer_free) struct buffer advice = { 0 };
	struct near_names near = near_names_start(expression);
	bool has_found = false;

	TRY(pattern_compile(expression, &pattern));
	vec_for_each (process, &list->items) {
		if (only_chosen && !process->is_chosen)
			continue;

		const char *short_name = process->name;

		TRY(complete_name(list, process));
		process->is_chosen = pattern_matches(pattern, process->name) ||
				     pattern_matches(pattern, short_name);
		has_found |= process->is_chosen;
		near_names_offer(&near, process->name);
	}
	if (has_found)
		return NULL;
	near_names_append(&near, &advice);
	return error_new(SONDE_ERROR_NOT_FOUND, "no process%s has a name that matches '%s'%s",
			 only_chosen ? " in the container" : "", expression,
			 buffer_string(&advice));
}
