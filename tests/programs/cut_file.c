/*
 * A preloaded library that truncates $CUT_FILE to $CUT_BYTES at the worst moment: when it has just
 * been mapped. If $CUT_WHEN is "libelf", only that library's mapping counts; if it is "libdw", the
 * moment is when libdw has opened the file and is asked for a unit's entries.
 */
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static void cut(void)
{
	if (truncate(getenv("CUT_FILE"), strtol(getenv("CUT_BYTES"), NULL, 10)) != 0)
		abort();
}

static bool cuts_when(const char *moment)
{
	return strcmp(getenv("CUT_WHEN"), moment) == 0;
}

static void *after_mapping(void *bytes, int fd, const char *moment)
{
	struct stat mapped, wanted;

	if (cuts_when(moment) && fstat(fd, &mapped) == 0 &&
	    stat(getenv("CUT_FILE"), &wanted) == 0 && mapped.st_ino == wanted.st_ino)
		cut();
	return bytes;
}

static const char *moment_of(const void *caller)
{
	Dl_info object;

	return dladdr(caller, &object) && strstr(object.dli_fname, "libelf") ? "libelf" : "mapped";
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
	return after_mapping(NEXT(mmap64)(addr, len, prot, flags, fd, offset), fd,
			     moment_of(__builtin_return_address(0)));
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
	__attribute__((alias("mmap64")));

int dwarf_child(Dwarf_Die *die, Dwarf_Die *result)
{
	if (cuts_when("libdw"))
		cut();
	return NEXT(dwarf_child)(die, result);
}
