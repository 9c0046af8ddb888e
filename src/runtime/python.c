#include "base/hash.h"
#include "base/text.h"
#include "runtime/runtime.h"

#define SWITCH "PYTHONPERFSUPPORT"

static bool is_called(const char *name)
{
	return (equal_string(name, "python") || text_starts_with(name, "python3")) &&
	       (!strchr(name, '-') || text_ends_with(name, "-dbg"));
}

/* Its trampolines use the C stack, and so make deep recursion fail and small threads crash. */
const struct runtime runtime_python = {
	.is_called = is_called,
	.own_choices = { SWITCH "=", "-Xperf" },
	.lack = "is Python, so the profile shows the interpreter's functions and not the program's",
	.remedy = "Python 3.12 and later name them under " SWITCH "=1, which slows calls and "
		  "can break deep recursion",
	.needs_file = true,
	.interpreted_prefix = "py::",
	.trampoline_callee = "_PyEval_EvalFrameDefault",
};
