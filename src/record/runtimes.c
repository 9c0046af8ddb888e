#include "record/runtimes.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "event/words.h"
#include "record/jit_watch.h"

#define PYTHON_SWITCH "PYTHONPERFSUPPORT"
#define OPT_OUT " (--no-runtime-support turns that off)"

enum {
	/* As much of a "#!" line as the kernel reads. */
	SCRIPT_LINE_BYTES = 256,
	FIRST_PYTHON_MINOR = 12,
};

struct runtime {
	/* Inserted after the program's name. Null-terminated. */
	const char *const *flags;
	/* A command line that holds this has switched the support on or off itself. */
	const char *own_choice;
	const char *notice;
	/* For a process that runs without it. */
	const char *title, *remedy;
};

/* V8 also opens a log in the working directory, unless told to use a nameless file. */
static const struct runtime node = {
	(const char *const[]){ "--perf-basic-prof", "--interpreted-frames-native-stack",
			       "--no-logfile-per-isolate", "--logfile=+", NULL },
	"perf-basic-prof",
	"running Node.js with --perf-basic-prof to name its functions" OPT_OUT,
	"Node.js",
	"Restart it as: node --perf-basic-prof --interpreted-frames-native-stack SCRIPT",
};

/* The map is written only at the end, so no method's address may be used again before then. */
static const struct runtime java = {
	(const char *const[]){ "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions",
			       "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer",
			       "-XX:-MethodFlushing", NULL },
	"DumpPerfMapAtExit",
	"running Java with -XX:+DumpPerfMapAtExit and frame pointers to name its methods" OPT_OUT,
	"Java",
	"Whole stacks also need a restart with -XX:+PreserveFramePointer.",
};

/* The flag works even under -I and -E, and the variable reaches scripts and children. */
static const struct runtime python = {
	(const char *const[]){ "-Xperf", NULL },
	"-Xperf",
	"running Python with " PYTHON_SWITCH "=1 to name its functions" OPT_OUT,
	"Python",
	"Restart it with " PYTHON_SWITCH "=1, or have it call "
	"sys.activate_stack_trampoline(\"perf\").",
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

static bool names_recent_python(const char *text)
{
	const char *version = strstr(text, "3.");

	return version && !isdigit((unsigned char)version[-1]) && version[-1] != '.' &&
	       strtoul(version + strlen("3."), NULL, 10) >= FIRST_PYTHON_MINOR;
}

/* The name tells nothing: "python3" may be a link, a copy, or a version manager's script. */
static bool is_recent_python(const char *program, char *const *environment)
{
	char *const argv[] = { (char *)program, "-V", NULL };
	posix_spawn_file_actions_t actions;
	char answer[64] = "";
	size_t length;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

	bool started = posix_spawnp(&pid, program, &actions, NULL, argv, environment) == 0;

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	error_discard(fd_read_fully(ends[0], answer, sizeof(answer) - 1, &length, program));
	close(ends[0]);
	if (started)
		waitpid(pid, NULL, 0);
	return text_starts_with(answer, "Python ") && names_recent_python(answer);
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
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

static bool any_holds(const char *const *list, const char *part)
{
	while (*list && !strstr(*list, part))
		list++;
	return *list;
}

static struct sonde_error *keep_list(struct arena *arena, string_vec *words, char *const **list)
{
	TRY(vec_push(words, NULL));
	*list = arena_copy(arena, words->items, words->count * sizeof(*words->items));
	return *list ? NULL : error_no_memory();
}

static struct sonde_error *add_python_switch(struct runtime_launch *launch)
{
	CLEANUP(vec_free) string_vec variables = { 0 };

	TRY(append_list(&variables, (const char *const *)launch->environment));
	TRY(vec_push(&variables, PYTHON_SWITCH "=1"));
	return keep_list(&launch->arena, &variables, &launch->environment);
}

struct sonde_error *runtime_prepare_launch(char *const *argv, char *const *environment,
					   struct notes *notes, struct runtime_launch *launch)
{
	const char *const *command = (const char *const *)argv;
	CLEANUP(vec_free) string_vec words = { 0 };

	*launch = (struct runtime_launch){ argv, environment };
	if (!runtime_of(argv[0]))
		TRY(expand_script(&launch->arena, argv[0], &words));

	bool is_script = words.count;

	TRY(append_list(&words, command + is_script));

	size_t index = program_index(&words);
	const struct runtime *runtime = runtime_of(words.items[index]);

	if (!runtime || any_holds(command, runtime->own_choice))
		return NULL;
	if (runtime == &python) {
		if (any_holds((const char *const *)environment, PYTHON_SWITCH "="))
			return NULL;
		if (!is_recent_python(words.items[index], environment)) {
			notes_warn(notes,
				   "only Python 3.%d and later name their functions, so "
				   "the profile shows the interpreter's own",
				   FIRST_PYTHON_MINOR);
			return NULL;
		}
		TRY(add_python_switch(launch));
	}
	launch->notice = runtime->notice;
	/* Run directly, a script keeps its own name as its command name. */
	if (runtime == &python && is_script)
		return NULL;
	for (const char *const *flag = runtime->flags; *flag; flag++)
		TRY(vec_splice(&words, index + 1 + (flag - runtime->flags), 0, flag, 1));
	return keep_list(&launch->arena, &words, &launch->argv);
}

void runtime_launch_free(struct runtime_launch *launch)
{
	arena_free(&launch->arena);
}

void runtime_check_attached(pid_t pid, struct notes *notes)
{
	char link[64], program[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		return;

	const struct runtime *runtime = runtime_of(program);

	if (!runtime || (runtime == &python && !names_recent_python(path_last_part(program))) ||
	    jit_process_writes_names(pid))
		return;
	if (runtime == &java)
		notes_warn(notes,
			   "process %d is Java, and has not written the names of its methods\n"
			   "Before the recording ends, run: jcmd %d Compiler.perfmap\n%s",
			   pid, pid, runtime->remedy);
	else
		notes_warn(notes,
			   "process %d is %s, and does not write the names of its functions\n%s",
			   pid, runtime->title, runtime->remedy);
}
