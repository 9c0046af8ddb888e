#include "store/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/parallel.h"

static struct keyed_file *find(struct file_set *set, const struct store_key *key)
{
	vec_for_each (file, &set->files)
		if (file->key.kind == key->kind && strcmp(file->key.name, key->name) == 0)
			return file;
	return NULL;
}

static off_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? status.st_size : 0;
}

static struct sonde_error *add(struct file_set *set, const struct store_key *key, int fd)
{
	struct keyed_file *known = find(set, key);

	if (known && size_of(known->fd) >= size_of(fd))
		return NULL;
	if (!known) {
		TRY(vec_push(&set->files, (struct keyed_file){ *key, -1 }));
		known = vec_last(&set->files);
	}
	closep(&known->fd);
	known->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return known->fd < 0 ? error_os(errno, "cannot keep %zu files open", set->files.count)
			     : NULL;
}

void file_set_add(struct file_set *set, const struct store_key *key, int fd)
{
	if (!set)
		return;

	LOCK_SCOPE(&set->lock);

	set->failure = error_first(set->failure, add(set, key, fd));
}

int file_set_open(struct file_set *set, const struct store_key *key)
{
	LOCK_SCOPE(&set->lock);
	const struct keyed_file *file = find(set, key);

	/* The position is shared, but the only files read in order have one reader each. */
	if (!file || lseek(file->fd, 0, SEEK_SET) < 0)
		return -1;
	return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}

void file_set_free(struct file_set *set)
{
	vec_for_each (file, &set->files)
		closep(&file->fd);
	vec_free(&set->files);
	sonde_error_free(TAKE(set->failure));
}
