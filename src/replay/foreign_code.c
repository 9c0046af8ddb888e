#include "replay/foreign_code.h"

#include <fnmatch.h>

/* Where package managers put both sources and libraries. */
static const char *const package_folders[] = {
	"*/site-packages/*", "*/dist-packages/*",   "*/node_modules/*", "*/lib/python[23]*",
	"*/.conan*/*",       "*/vcpkg_installed/*", "*/third_party/*",  "*/third-party/*",
	"*/vendor/*",        "*/_deps/*",           "/nix/store/*",     NULL,
};

/* A program in /usr/bin is still the one that the user asks about, unless it runs other code. */
static const char *const foreign_binaries[] = {
	"/lib*/*.so*",
	"/usr/lib*/*.so*",
	"/usr/local/lib*/*.so*",
	"/system/*.so",
	"/system/framework/*",
	"/apex/*",
	"*/ld-*.so*",
	"*/libc.so*",
	"*/libm.so*",
	"*/libstdc++.so*",
	"*/libc++*.so*",
	"*/libgcc_s.so*",
	"*/libpython*.so*",
	"*/libjvm.so",
	"*/libjli.so",
	"*/libnode.so*",
	"*/bin/python*",
	"*/bin/java",
	"*/bin/node",
	NULL,
};

static const char *const foreign_sources[] = {
	/* C and C++ */
	"/usr/include/*",
	"/usr/local/include/*",
	"/usr/lib*",
	"*/include/c++/*",
	"*/sysroot/*",
	"*/lib/gcc/*",
	"*/lib/clang/*",
	"*/sysdeps/*",
	/* Rust */
	"/rustc/*",
	"/rust/deps/*",
	"*/.rustup/*",
	"*cargo/registry/*",
	"*cargo/git/*",
	/* Go */
	"/usr/local/go/*",
	"/usr/share/go*",
	"*/sdk/go1*",
	"*/pkg/mod/*",
	/* Python and Node.js */
	"<frozen *",
	"node:*",
	NULL,
};

/* These namespaces are reserved, or as good as. */
static const char *const foreign_functions[] = {
	"std::*",    "__gnu_cxx::*", "boost::*",  "absl::*",  "java.*",  "javax.*",
	"jdk.*",     "sun.*",        "com.sun.*", "kotlin.*", "scala.*", "runtime.*",
	"runtime/*", "internal/*",   "syscall.*", "_start",   NULL,
};

/* A user may have such names too, so they decide only where there is no source file to go by. */
static const char *const likely_foreign_functions[] = {
	"core::*",       "alloc::*",         "hashbrown::*", "<core::*",
	"<alloc::*",     "<std::*",          "__*",          "_IO_*",
	"_dl_*",         "_int_*",           "malloc",       "free",
	"operator new*", "operator delete*", NULL,
};

static bool matches_any(const char *const *globs, const char *text)
{
	for (; *globs; globs++)
		if (fnmatch(*globs, text, 0) == 0)
			return true;
	return false;
}

static bool binary_is_foreign(const struct binary *binary)
{
	enum binary_kind kind = binary_get_kind(binary);
	const char *path = binary_path(binary);

	if (kind != BINARY_ELF && kind != BINARY_ART)
		return kind != BINARY_JIT;
	return matches_any(foreign_binaries, path) ||
	       (strstr(binary_name(binary), ".so") && matches_any(package_folders, path));
}

bool code_is_foreign(const struct site *site, const char *function, const char *file)
{
	if (!site->managed && (site->in_kernel || !site->binary || binary_is_foreign(site->binary)))
		return true;
	if ((site->symbol && (site->symbol->flags & SYMBOL_PLT)) ||
	    matches_any(foreign_functions, function))
		return true;
	if (file)
		return matches_any(foreign_sources, file) || matches_any(package_folders, file);
	return !site->managed && matches_any(likely_foreign_functions, function);
}
