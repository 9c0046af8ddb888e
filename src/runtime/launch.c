#include "runtime/launch.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "os/jit_file.h"
#include "os/process.h"
#include "runtime/runtime.h"

enum {
	/* As much of a "#!" line as the kernel reads. */
	SCRIPT_LINE_BYTES = 256,
};

static struct sonde_error *keep_list(struct arena *arena, string_vec *words, char *const **list)
{
	TRY(vec_push(words, NULL));
	*list = arena_copy(arena, words->items, words->count * sizeof(*words->items));
	return *list ? NULL : error_no_memory();
}

static bool is_program(const char *path)
{
	return file_is_regular(path) && access(path, X_OK) == 0;
}

/* Where execvp() would find @name, or null. */
static const char *find_program(struct arena *arena, const char *name)
{
	if (strchr(name, '/'))
		return is_program(name) ? name : NULL;

	char *folders = arena_strdup(arena, getenv("PATH") ?: "/bin:/usr/bin");

	for (const char *folder; (folder = strsep(&folders, ":"));) {
		const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);

		if (path && is_program(path))
			return path;
	}
	return NULL;
}

static bool is_env(const char *program)
{
	return strcmp(path_last_part(program), "env") == 0;
}

/* If @name is a script, appends the words that the kernel would run in its place. */
static struct sonde_error *expand_script(struct arena *arena, const char *name, string_vec *words)
{
	const char *path = find_program(arena, name);
	CLEANUP(closep) int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char *rest = arena_alloc(arena, SCRIPT_LINE_BYTES + 1);

	if (!rest)
		return error_no_memory();
	if (fd < 0 || read(fd, rest, SCRIPT_LINE_BYTES) < 0 || !text_starts_with(rest, "#!"))
		return NULL;
	rest[strcspn(rest, "\n")] = '\0';
	rest = words_trim(rest + strlen("#!"));
	TRY(vec_push(words, words_next(&rest, " \t")));

	/* The rest of the line is one word, which only `env -S` takes apart. */
	bool split = is_env(words->items[0]) && rest && text_starts_with(words_trim(rest), "-S") &&
		     !strpbrk(rest, "\"'\\$");

	if (split)
		rest = words_trim(rest) + strlen("-S");
	for (const char *word; (word = words_next(&rest, split ? " \t" : ""));)
		if (*word)
			TRY(vec_push(words, word));
	return vec_push(words, path);
}

/* Steps over "env NAME=VALUE ...". */
static size_t program_index(const string_vec *words)
{
	size_t index = is_env(words->items[0]) && words->count > 1;

	while (index && index + 1 < words->count && strchr(words->items[index], '='))
		index++;
	return index;
}

static struct sonde_error *append_list(string_vec *words, const char *const *list)
{
	for (; *list; list++)
		TRY(vec_push(words, *list));
	return NULL;
}

static bool is_own_choice(const struct runtime *runtime, const char *word)
{
	for (const char *const *choice = runtime->own_choices; *choice; choice++)
		if (strstr(word, *choice))
			return true;
	return false;
}

static bool has_own_choice(const struct runtime *runtime, const char *const *words)
{
	for (; words && *words; words++)
		if (is_own_choice(runtime, *words))
			return true;
	return false;
}

static void invocation_free(struct invocation *invocation)
{
	vec_free(&invocation->words);
	vec_free(&invocation->variables);
}

static struct sonde_error *apply(const struct runtime *runtime, struct invocation *invocation,
				 struct runtime_launch *launch)
{
	size_t word_count = invocation->words.count;

	launch->notice = runtime->notice;
	launch->leaves_litter = runtime->leaves_litter;
	TRY(runtime->prepare(invocation));
	if (invocation->words.count > word_count)
		TRY(keep_list(&launch->arena, &invocation->words, &launch->argv));
	return keep_list(&launch->arena, &invocation->variables, &launch->environment);
}

struct sonde_error *runtime_prepare_launch(char *const *argv, struct notes *notes,
					   struct runtime_launch *launch)
{
	const char *const *command = (const char *const *)argv;
	CLEANUP(invocation_free) struct invocation invocation = { .arena = &launch->arena };
	string_vec *words = &invocation.words;

	*launch = (struct runtime_launch){ argv };
	if (!runtime_of_program(argv[0]))
		TRY(expand_script(&launch->arena, argv[0], words));
	TRY(append_list(words, command + (words->count > 0)));
	invocation.program_index = program_index(words);

	const char *program = words->items[invocation.program_index];
	const struct runtime *runtime = runtime_of_program(program);

	if (!runtime || has_own_choice(runtime, command) ||
	    has_own_choice(runtime, (const char *const *)environ))
		return NULL;

	const char *obstacle = runtime->find_obstacle ? runtime->find_obstacle(&invocation) : NULL;

	if (obstacle) {
		notes_warn(notes, "%s", obstacle);
		return NULL;
	}
	if (runtime->prepare)
		return apply(runtime, &invocation, launch);
	notes_warn(notes, "%s %s\n%s", path_last_part(program), runtime->lack, runtime->remedy);
	return NULL;
}

void runtime_launch_free(struct runtime_launch *launch)
{
	arena_free(&launch->arena);
}

static bool was_started_with_choice(const struct runtime *runtime, pid_t pid)
{
	CLEANUP(buffer_free) struct buffer words = { 0 };

	process_read_file(pid, "cmdline", &words);
	process_read_file(pid, "environ", &words);
	for (size_t at = 0; at < words.bytes.count; at += strlen(words.bytes.items + at) + 1)
		if (is_own_choice(runtime, words.bytes.items + at))
			return true;
	return false;
}

void runtime_check_attached(pid_t pid, struct notes *notes)
{
	char link[64], program[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		return;

	const struct runtime *runtime = runtime_of_program(program);

	if (runtime && !(runtime->needs_file ? jit_process_writes_names(pid)
					     : was_started_with_choice(runtime, pid)))
		notes_warn(notes, "process %d %s\n%s", pid, runtime->lack, runtime->remedy);
}
