#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static struct sonde_error *open_temporary(struct outfile *file, const struct stat *existing)
{
	char *name;

	if (asprintf(&name, "%s.%d.tmp", file->path, (int)gettid()) < 0)
		return error_no_memory();
	file->stream = fopen(name, "wxe");
	if (!file->stream) {
		free(name);
		return error_os(errno, "cannot create %s", file->path);
	}
	file->temporary_path = name;
	if (existing && fchmod(fileno(file->stream), existing->st_mode & ACCESSPERMS) < 0)
		return error_os(errno, "cannot keep the permissions of %s", file->path);
	return NULL;
}

struct sonde_error *outfile_open(struct outfile *file, const char *path)
{
	struct stat status;

	*file = (struct outfile){ 0 };
	if (!path || strcmp(path, "-") == 0) {
		file->stream = stdout;
		return NULL;
	}

	/* Links are written through, not replaced: /dev/stdout is one. */
	bool exists = lstat(path, &status) == 0;
	file->path = strdup(path);
	if (!file->path)
		return error_no_memory();
	if (exists && !S_ISREG(status.st_mode)) {
		file->stream = fopen(path, "we");
		return file->stream ? NULL : error_os(errno, "cannot open %s", path);
	}
	if (exists && access(path, W_OK) < 0)
		return error_os(errno, "cannot replace %s", path);
	return open_temporary(file, exists ? &status : NULL);
}

struct sonde_error *outfile_commit(struct outfile *file)
{
	const char *name = file->path ? file->path : "standard output";

	if (fflush(file->stream) != 0 || ferror(file->stream))
		return error_os(errno, "cannot write %s", name);
	if (!file->temporary_path)
		return NULL;
	if (fclose(TAKE(file->stream)) != 0 || rename(file->temporary_path, file->path) < 0)
		return error_os(errno, "cannot write %s", name);
	free(TAKE(file->temporary_path));
	return NULL;
}

void outfile_close(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_path)
		unlink(file->temporary_path);
	free(file->temporary_path);
	free(file->path);
	*file = (struct outfile){ 0 };
}
