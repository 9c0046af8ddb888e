#include "runtime/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/jit_file.h"
#include "event/words.h"
#include "os/process.h"
#include "runtime/node_litter.h"

#define JAVA_FLAG "PreserveFramePointer"
#define PYTHON_SWITCH "PYTHONPERFSUPPORT"
#define OPT_OUT " (--no-runtime-support turns that off)"

enum {
	/* As much of a "#!" line as the kernel reads. */
	SCRIPT_LINE_BYTES = 256,
};

/* A command, with a script's "#!" line put in its place. */
struct invocation {
	string_vec words;
	size_t program_index;
};

struct runtime {
	/* A command or an environment that holds one of these has chosen for itself. */
	const char *own_choices[3];
	/* Null if nothing can be added without harm. */
	struct sonde_error *(*prepare)(struct invocation *invocation,
				       struct runtime_launch *launch);
	/* If that would do harm here and now, the warning to give instead. May be null. */
	const char *(*find_obstacle)(const string_vec *words);
	const char *notice;
	/* For a process that runs without that. */
	const char *lack, *remedy;
	bool needs_file;
};

static struct sonde_error *keep_list(struct arena *arena, string_vec *words, char *const **list)
{
	TRY(vec_push(words, NULL));
	*list = arena_copy(arena, words->items, words->count * sizeof(*words->items));
	return *list ? NULL : error_no_memory();
}

/* On the command line the flags would be in process.execArgv, which a Worker then refuses. */
static struct sonde_error *prepare_node(struct invocation *invocation UNUSED,
					struct runtime_launch *launch)
{
	CLEANUP(vec_free) string_vec variables = { 0 };
	const char *own = getenv("NODE_OPTIONS");
	const char *options = arena_printf(&launch->arena, "NODE_OPTIONS=" NODE_NAMING_FLAGS "%s%s",
					   own ? " " : "", own ?: "");

	TRY(options ? vec_push(&variables, options) : error_no_memory());
	launch->leaves_litter = true;
	return keep_list(&launch->arena, &variables, &launch->environment);
}

static const char *find_node_obstacle(const string_vec *words)
{
	struct statfs folder;

	vec_for_each (word, words)
		if (strstr(*word, "--snapshot-blob") || strstr(*word, "--build-snapshot"))
			return "JavaScript functions will have no names, because a startup snapshot "
			       "loads only with the flags that it was built with\n"
			       "build it and run it with " NODE_NAMING_FLAGS;
	/* Root passes access() even in /proc and /sys. */
	if (access(".", W_OK) == 0 && statfs(".", &folder) == 0 &&
	    folder.f_type != PROC_SUPER_MAGIC && folder.f_type != SYSFS_MAGIC)
		return NULL;
	return "JavaScript functions will have no names, because Node.js would print a log that it "
	       "cannot create in this folder\n"
	       "run it from a folder that you can write, or as: node " NODE_NAMING_FLAGS
	       " --no-logfile-per-isolate --logfile=/dev/null";
}

static struct sonde_error *prepare_java(struct invocation *invocation,
					struct runtime_launch *launch)
{
	const char *flag = "-XX:+" JAVA_FLAG;

	TRY(vec_splice(&invocation->words, invocation->program_index + 1, 0, &flag, 1));
	return keep_list(&launch->arena, &invocation->words, &launch->argv);
}

static const struct runtime node = {
	{ "perf-basic-prof" },
	prepare_node,
	find_node_obstacle,
	"running Node.js with --perf-basic-prof in NODE_OPTIONS to name its functions" OPT_OUT,
	"is Node.js, and does not write the names of its functions",
	"Restart it as: node " NODE_NAMING_FLAGS " SCRIPT",
	.needs_file = true,
};

static const struct runtime java = {
	{ JAVA_FLAG },
	prepare_java,
	.notice = "running Java with -XX:+" JAVA_FLAG " to get whole stacks" OPT_OUT,
	"is Java without frame pointers, so most of its stacks will be truncated",
	"Restart it with -XX:+" JAVA_FLAG,
};

/* Its trampolines use the C stack, and so make deep recursion fail and small threads crash. */
static const struct runtime python = {
	{ PYTHON_SWITCH "=", "-Xperf" },
	.lack = "is Python, so the profile shows the interpreter's functions and not the program's",
	.remedy =
		"Python 3.12 and later name them under " PYTHON_SWITCH "=1, which slows calls and "
		"can break deep recursion",
	.needs_file = true,
};

static const struct runtime *runtime_of(const char *program)
{
	const char *name = path_last_part(program);

	if (strcmp(name, "node") == 0 || strcmp(name, "nodejs") == 0)
		return &node;
	if (strcmp(name, "java") == 0)
		return &java;
	if (strcmp(name, "python") == 0 || text_starts_with(name, "python3"))
		return strchr(name, '-') && !text_ends_with(name, "-dbg") ? NULL : &python;
	return NULL;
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
}

struct sonde_error *runtime_prepare_launch(char *const *argv, struct notes *notes,
					   struct runtime_launch *launch)
{
	const char *const *command = (const char *const *)argv;
	CLEANUP(invocation_free) struct invocation invocation = { 0 };
	string_vec *words = &invocation.words;

	*launch = (struct runtime_launch){ argv };
	if (!runtime_of(argv[0]))
		TRY(expand_script(&launch->arena, argv[0], words));
	TRY(append_list(words, command + (words->count > 0)));
	invocation.program_index = program_index(words);

	const char *program = words->items[invocation.program_index];
	const struct runtime *runtime = runtime_of(program);

	if (!runtime || has_own_choice(runtime, command) ||
	    has_own_choice(runtime, (const char *const *)environ))
		return NULL;

	const char *obstacle = runtime->find_obstacle ? runtime->find_obstacle(words) : NULL;

	if (obstacle) {
		notes_warn(notes, "%s", obstacle);
		return NULL;
	}
	launch->notice = runtime->notice;
	if (runtime->prepare)
		return runtime->prepare(&invocation, launch);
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

	const struct runtime *runtime = runtime_of(program);

	if (runtime && !(runtime->needs_file ? jit_process_writes_names(pid)
					     : was_started_with_choice(runtime, pid)))
		notes_warn(notes, "process %d %s\n%s", pid, runtime->lack, runtime->remedy);
}
