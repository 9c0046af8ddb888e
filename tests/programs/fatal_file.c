/* For LD_PRELOAD: whoever maps $FATAL_FILE gets the signal whose number is $FATAL_SIGNAL. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
	typeof(mmap64) *real = dlsym(RTLD_NEXT, "mmap64");
	struct stat mapped, fatal;

	if (fstat(fd, &mapped) == 0 && stat(getenv("FATAL_FILE"), &fatal) == 0 &&
	    mapped.st_dev == fatal.st_dev && mapped.st_ino == fatal.st_ino)
		raise((int)strtol(getenv("FATAL_SIGNAL"), NULL, 10));
	return real(addr, len, prot, flags, fd, offset);
}
