#include "base/path.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/buffer.h"
#include "base/parse.h"

/* Owns nothing, so only what is open to all is within its reach. */
#define SEVERAL_USERS ((uid_t)-1)

enum {
	/* As in the kernel. */
	MAX_LINKS = 40
};

struct path_walk {
	const char *root;
	struct path_end *end;
	/* What is left of the path starts at @next. */
	struct buffer rest;
	size_t next;
	unsigned int links;
};

static void path_walk_free(struct path_walk *walk)
{
	buffer_free(&walk->rest);
}

void path_end_close(struct path_end *end)
{
	if (TAKE(end->is_open))
		close(end->folder_fd);
}

/* Takes @fd, which is -1 after a failure. */
static struct sonde_error *enter(struct path_end *end, int fd)
{
	if (fd < 0)
		return error_from_errno(errno);
	path_end_close(end);
	end->folder_fd = fd;
	end->is_open = true;
	return NULL;
}

static void note_say(struct path_end *end, uid_t user)
{
	if (user_is_other(user))
		end->other = end->other == PATH_OWN || end->other == user ? user : SEVERAL_USERS;
}

/* Puts @path before what is left to walk. */
static struct sonde_error *divert(struct path_walk *walk, const char *path)
{
	struct buffer rest = { 0 };

	buffer_printf(&rest, "%s%s", path, buffer_string(&walk->rest) + walk->next);
	buffer_free(&walk->rest);
	walk->rest = rest;
	walk->next = 0;
	TRY(buffer_check(&walk->rest));
	if (path[0] != '/' && walk->end->is_open)
		return NULL;
	return enter(walk->end, open(path[0] == '/' ? walk->root : ".", O_PATH | O_CLOEXEC));
}

static struct sonde_error *follow_link(struct path_walk *walk, int link_fd)
{
	char target[PATH_MAX + 1] = "";

	if (++walk->links > MAX_LINKS)
		return error_from_errno(ELOOP);
	if (readlinkat(link_fd, "", target, sizeof(target) - 1) < 0)
		return error_from_errno(errno);
	note_say(walk->end, walk->end->status.st_uid);
	return divert(walk, target);
}

/* A path that ends in a slash ends in the name ".". */
static struct sonde_error *take_name(struct path_walk *walk, bool *is_last)
{
	const char *rest = buffer_string(&walk->rest);
	const char *name = rest + walk->next + strspn(rest + walk->next, "/");
	size_t length = strcspn(name, "/");

	if (length > NAME_MAX)
		return error_from_errno(ENAMETOOLONG);
	snprintf(walk->end->name, sizeof(walk->end->name), "%.*s", length ? (int)length : 1,
		 length ? name : ".");
	walk->next = name + length - rest;
	*is_last = !name[length];
	return NULL;
}

/* The links in /proc lead to open files and into other mount namespaces, which no text names. */
static bool is_kernel_link(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static struct sonde_error *step(struct path_walk *walk, bool *has_arrived)
{
	struct path_end *end = walk->end;

	TRY(take_name(walk, has_arrived));
	CLEANUP(closep) int fd = openat(end->folder_fd, end->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	end->exists = fd >= 0 && fstat(fd, &end->status) == 0;
	if (!end->exists)
		return errno == ENOENT && *has_arrived ? NULL : error_from_errno(errno);
	if (S_ISLNK(end->status.st_mode) && !is_kernel_link(fd)) {
		*has_arrived = false;
		return follow_link(walk, fd);
	}
	end->is_descriptor = S_ISLNK(end->status.st_mode);
	if (end->is_descriptor) {
		closep(&fd);
		fd = openat(end->folder_fd, end->name, O_PATH | O_CLOEXEC);
		if (fd < 0 || fstat(fd, &end->status) < 0)
			return error_from_errno(errno);
	}
	return *has_arrived ? NULL : enter(end, take_fd(&fd));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether @user may pass through every folder from the root down to @folder_fd. */
static bool can_reach(uid_t user, int folder_fd)
{
	CLEANUP(closep) int fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
	struct stat folder, below = { 0 };

	while (fstat(fd, &folder) == 0 && (folder.st_uid == user || folder.st_mode & S_IXOTH)) {
		int above = openat(fd, "..", O_PATH | O_CLOEXEC);

		closep(&fd);
		fd = above;
		if (is_same_file(&folder, &below))
			return true;
		below = folder;
	}
	return false;
}

/* What is not ours gives an ordinary user no right that is worth borrowing. */
static bool is_within_reach(uid_t user, const struct path_end *end, bool for_writing)
{
	struct stat folder;
	const struct stat *target = end->exists ? &end->status : &folder;

	if (fstat(end->folder_fd, &folder) < 0)
		return false;
	if (target->st_uid == user || (geteuid() && target->st_uid != geteuid()))
		return true;
	if (for_writing && folder.st_uid == user)
		return true;
	return !end->is_descriptor && target->st_mode & (for_writing ? S_IWOTH : S_IROTH) &&
	       can_reach(user, end->folder_fd);
}

struct sonde_error *path_follow(const struct path_request *request, struct path_end *end)
{
	CLEANUP(path_walk_free) struct path_walk walk = { request->root ?: "/", end };

	*end = (struct path_end){ 0 };
	if (!*request->path || strlen(request->path) >= PATH_MAX)
		return error_from_errno(*request->path ? ENAMETOOLONG : ENOENT);
	note_say(end, request->author);
	if (request->from) {
		note_say(end, request->from->other);
		TRY(enter(end, fcntl(request->from->folder_fd, F_DUPFD_CLOEXEC, 0)));
	}
	TRY(divert(&walk, request->path));
	for (bool has_arrived = false; !has_arrived;)
		TRY(step(&walk, &has_arrived));
	if (end->other == PATH_OWN || !(end->exists || request->for_writing) ||
	    is_within_reach(end->other, end, request->for_writing))
		return NULL;
	return error_new(SONDE_ERROR_PERMISSION, "%s leads there, and that user may not %s it",
			 user_is_other(request->author) ? "another user's program"
							: "another user's link",
			 request->for_writing ? "write" : "read");
}

/* Opens the very file that was found, whatever has taken its name since. */
static struct sonde_error *path_end_open(const struct path_end *end, int flags, int *fd)
{
	flags |= O_CLOEXEC | O_NOCTTY | (end->is_descriptor ? 0 : O_NOFOLLOW);
	CLEANUP(closep) int opened = openat(end->folder_fd, end->name, flags);
	struct stat status;

	if (opened < 0 || fstat(opened, &status) < 0)
		return error_from_errno(errno);
	if (!is_same_file(&status, &end->status))
		return error_new(SONDE_ERROR_OTHER, "it was replaced while it was being opened");
	*fd = take_fd(&opened);
	return NULL;
}

/* The user who typed sudo could read what root writes in any case. */
static bool has_lent_root(uid_t user)
{
	uint64_t caller;

	return parse_u64(getenv("SUDO_UID") ?: "", &caller) && caller == user;
}

struct sonde_error *path_end_open_stream(const struct path_end *end, int *fd)
{
	uid_t owner = end->status.st_uid;

	if (S_ISFIFO(end->status.st_mode) && !end->is_descriptor && user_is_other(owner) &&
	    !has_lent_root(owner))
		return error_new(SONDE_ERROR_PERMISSION,
				 "it is another user's pipe\n"
				 "if that is what you want, use -o - and redirect the output");
	/* Behind /dev/stdout may be a log that the shell opened with >>. */
	return path_end_open(end, O_WRONLY | O_APPEND, fd);
}

struct sonde_error *path_open_regular(const struct path_request *request, int *fd,
				      struct stat *status)
{
	CLEANUP(path_end_close) struct path_end end = { 0 };

	TRY(path_follow(request, &end));
	if (!end.exists)
		return error_from_errno(ENOENT);
	if (!S_ISREG(end.status.st_mode))
		return error_new(SONDE_ERROR_FORMAT, "not a regular file");
	*status = end.status;
	return path_end_open(&end, O_RDONLY | O_NONBLOCK, fd);
}
