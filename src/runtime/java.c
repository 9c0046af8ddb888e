#include "base/hash.h"
#include "runtime/runtime.h"

#define FLAG "PreserveFramePointer"

static bool is_called(const char *name)
{
	return equal_string(name, "java");
}

static struct sonde_error *prepare(struct invocation *invocation)
{
	const char *flag = "-XX:+" FLAG;

	return vec_splice(&invocation->words, invocation->program_index + 1, 0, &flag, 1);
}

const struct runtime runtime_java = {
	.is_called = is_called,
	.own_choices = { FLAG },
	.prepare = prepare,
	.notice = "running Java with -XX:+" FLAG " to get whole stacks" RUNTIME_OPT_OUT,
	.lack = "is Java without frame pointers, so most of its stacks will be truncated",
	.remedy = "Restart it with -XX:+" FLAG,
};
