#include "runtime/runtime.h"

#include "base/file.h"
#include "base/text.h"

static const struct runtime *const runtimes[] = { &runtime_node, &runtime_java, &runtime_python,
						  NULL };

const struct runtime *runtime_of_program(const char *program)
{
	const struct runtime *const *runtime = runtimes;

	while (*runtime && !(*runtime)->is_called(path_last_part(program)))
		runtime++;
	return *runtime;
}

bool runtime_interprets(const char *name)
{
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->interpreted_prefix &&
		    text_starts_with(name, (*runtime)->interpreted_prefix))
			return true;
	return false;
}

bool runtime_calls_by_trampoline(const char *name)
{
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->trampoline_callee &&
		    text_starts_with(name, (*runtime)->trampoline_callee))
			return true;
	return false;
}
