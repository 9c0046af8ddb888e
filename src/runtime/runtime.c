#include "runtime/runtime.h"

#include "base/text.h"

static const struct runtime *const runtimes[] = {
	&runtime_python,
	&runtime_hotspot,
	&runtime_v8,
	&(struct runtime){
		"Ruby",
		{ "ruby_init" },
		.remedy = "from Ruby 3.3, --yjit-perf names the methods that are compiled" },
	&(struct runtime){ "PHP",
			   { "php_module_startup" },
			   .remedy = "with its JIT on, -d opcache.jit_debug=16 names the functions "
				     "that are compiled" },
	&(struct runtime){ ".NET",
			   { "coreclr_initialize" },
			   .remedy =
				   "DOTNET_PerfMapEnabled=1 in its environment names its methods" },
	&(struct runtime){ "Perl", { "Perl_runops_standard" } },
};

const struct runtime *runtime_recognise(const struct image_symbols *symbols)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		const char *const *signatures = runtimes[i]->signatures;

		if (image_symbols_find(symbols, signatures[0]) ||
		    (signatures[1] && image_symbols_find(symbols, signatures[1])))
			return runtimes[i];
	}
	return NULL;
}

bool runtime_interprets(const char *name)
{
	return text_starts_with(name, "py::") || text_starts_with(name, "JS:~");
}

bool runtime_calls_by_trampoline(const char *name)
{
	return text_starts_with(name, "_PyEval_EvalFrameDefault");
}
