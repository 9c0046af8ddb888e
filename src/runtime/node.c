#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/hash.h"
#include "runtime/node_litter.h"
#include "runtime/runtime.h"

static bool is_called(const char *name)
{
	return equal_string(name, "node") || equal_string(name, "nodejs");
}

/* On the command line the flags would be in process.execArgv, which a Worker then refuses. */
static struct sonde_error *prepare(struct invocation *invocation)
{
	const char *own = getenv("NODE_OPTIONS");
	const char *options =
		arena_printf(invocation->arena, "NODE_OPTIONS=" NODE_NAMING_FLAGS "%s%s",
			     own ? " " : "", own ?: "");

	return options ? vec_push(&invocation->variables, options) : error_no_memory();
}

static const char *find_obstacle(const struct invocation *invocation)
{
	struct statfs folder;

	vec_for_each (word, &invocation->words)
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

const struct runtime runtime_node = {
	.is_called = is_called,
	.own_choices = { "perf-basic-prof" },
	.prepare = prepare,
	.find_obstacle = find_obstacle,
	.notice =
		"running Node.js with --perf-basic-prof in NODE_OPTIONS to name its functions" RUNTIME_OPT_OUT,
	.leaves_litter = true,
	.lack = "is Node.js, and does not write the names of its functions",
	.remedy = "Restart it as: node " NODE_NAMING_FLAGS " SCRIPT",
	.needs_file = true,
	.interpreted_prefix = "JS:~",
};
