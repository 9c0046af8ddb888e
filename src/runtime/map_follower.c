#include "runtime/map_follower.h"

#include "base/clock.h"
#include "os/process.h"

void map_follower_open(struct map_follower *follower, pid_t pid, const struct jit_author *assumed)
{
	char root[PROCESS_PATH_BYTES];

	*follower = (struct map_follower){ pid, *assumed };
	jit_author_identify(pid, &follower->author);
	snprintf(follower->name, sizeof(follower->name), JIT_MAP_NAME_FORMAT,
		 process_inner_pid(pid));
	if (error_discard(path_follow(
		    &(struct path_request){ JIT_MAP_FOLDER "/", .root = process_root(pid, root) },
		    &follower->folder)))
		map_follower_close(follower);
}

void map_follower_close(struct map_follower *follower)
{
	path_end_close(&follower->folder);
}

static void read_tail(int fd, uint64_t end, char tail[FOLLOWER_TAIL_BYTES])
{
	size_t length = MIN(end, FOLLOWER_TAIL_BYTES);

	memset(tail, 0, FOLLOWER_TAIL_BYTES);
	if (pread(fd, tail, length, end - length) < 0)
		tail[0] = '\0';
}

static bool has_changed(struct map_follower *follower)
{
	struct stat before = follower->seen;

	return follower->folder.is_open &&
	       fstatat(follower->folder.folder_fd, follower->name, &follower->seen,
		       AT_SYMLINK_NOFOLLOW) == 0 &&
	       (follower->seen.st_size != before.st_size ||
		clock_timespec_ns(follower->seen.st_mtim) != clock_timespec_ns(before.st_mtim));
}

struct sonde_error *map_follower_read(struct map_follower *follower, struct buffer *lines)
{
	struct path_request where = { follower->name, .from = &follower->folder };
	char tail[FOLLOWER_TAIL_BYTES];
	CLEANUP(closep) int fd = -1;

	if (!has_changed(follower))
		return NULL;
	/* A process may have changed its user since it was first seen. */
	if (user_is_other(follower->seen.st_uid))
		process_user(follower->pid, &follower->author.user);
	TRY_WRAP(jit_file_open(where, &follower->author, &fd), "not using " JIT_MAP_FOLDER "/%s",
		 follower->name);
	if (fd < 0)
		return NULL;
	read_tail(fd, follower->read_bytes, tail);
	if (memcmp(tail, follower->tail, sizeof(tail)) != 0)
		follower->read_bytes = 0;
	TRY(jit_map_read(fd, follower->name, true, &follower->read_bytes, lines));
	read_tail(fd, follower->read_bytes, follower->tail);
	return NULL;
}
