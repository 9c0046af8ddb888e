/* Two threads write to one file, and so take turns at the kernel's lock for its inode. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static char block[8 << 20];

static __attribute__((noinline)) void *rewrite(void *unused)
{
	int fd = open("contended", O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < 12; i++)
		if (pwrite(fd, block, sizeof(block), 0) < 0)
			_exit(1);
	return unused;
}

int main(void)
{
	pthread_t other;

	pthread_create(&other, NULL, rewrite, NULL);
	rewrite(NULL);
	pthread_join(other, NULL);
	return unlink("contended");
}
