/*
 * A preloaded library that truncates $CUT_FILE to $CUT_BYTES at the worst moment: when it has just
 * been mapped or, if $CUT_DWARF is set, when libdw has opened it and is asked for a unit's entries.
 */
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static void cut(void)
{
	if (truncate(getenv("CUT_FILE"), strtol(getenv("CUT_BYTES"), NULL, 10)) != 0)
		abort();
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
	void *bytes = NEXT(mmap64)(addr, len, prot, flags, fd, offset);
	struct stat mapped, wanted;

	if (!getenv("CUT_DWARF") && fstat(fd, &mapped) == 0 &&
	    stat(getenv("CUT_FILE"), &wanted) == 0 && mapped.st_ino == wanted.st_ino)
		cut();
	return bytes;
}

int dwarf_child(Dwarf_Die *die, Dwarf_Die *result)
{
	if (getenv("CUT_DWARF"))
		cut();
	return NEXT(dwarf_child)(die, result);
}
