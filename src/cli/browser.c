#include "cli/browser.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/console.h"

#define EXTENSION ".html"

struct sonde_error *browser_prepare(struct browser *browser, const char **format, const char **path)
{
	const char *folder = getenv("TMPDIR");
	CLEANUP(freep) char *name = NULL;

	browser->path = *path;
	if (!browser->wanted || (*path && strcmp(*path, "-") != 0))
		return NULL;
	if (*path || (*format && strcasecmp(*format, "html") != 0))
		return error_new(SONDE_ERROR_USAGE,
				 "--open needs a file to open\nname one with -o");

	folder = folder && *folder ? folder : P_tmpdir;
	if (asprintf(&name, "%s/sonde-XXXXXX" EXTENSION, folder) < 0)
		return error_no_memory();
	CLEANUP(closep) int fd = mkstemps(name, strlen(EXTENSION));
	if (fd < 0)
		return error_os(errno, "cannot create a file in %s", folder);
	*path = browser->path = browser->temporary_path = TAKE(name);
	*format = "html";
	return NULL;
}

/* By convention $BROWSER is a command line, which may have flags. */
static struct sonde_error *run_browser(char *path)
{
	char *argv[] = { "sh", "-c", "exec ${BROWSER:-xdg-open} \"$1\"", "sh", path, NULL };
	pid_t pid;
	int status, failure = posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ);

	if (failure)
		return error_os(failure, "cannot run /bin/sh");
	if (waitpid(pid, &status, 0) < 0)
		return error_os(errno, "cannot wait for the browser");
	if (status)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "%s was written, but no browser opened it\n"
				 "open it yourself, or set BROWSER to a browser's command",
				 path);
	return NULL;
}

struct sonde_error *browser_open(struct browser *browser)
{
	if (!browser->wanted)
		return NULL;

	/* A browser would take a relative path for a host's name, or for a flag. */
	CLEANUP(freep) char *path = realpath(browser->path, NULL);
	if (!path)
		return error_os(errno, "cannot find %s", browser->path);
	free(TAKE(browser->temporary_path));
	console_notice("opening %s", path);
	return run_browser(path);
}

void browser_free(struct browser *browser)
{
	if (browser->temporary_path)
		unlink(browser->temporary_path);
	free(TAKE(browser->temporary_path));
}
