#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>

#include "base/buffer.h"

/* $TMPDIR, or else /var/tmp or /tmp. */
static const char *temporary_folder(void)
{
	const char *chosen = secure_getenv("TMPDIR");

	/* /tmp is often memory. */
	return chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

struct sonde_error *temporary_open(int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/sonde-XXXXXX", temporary_folder());
	TRY(buffer_check(&path));
	*fd = mkostemp(path.bytes.items, O_CLOEXEC);
	if (*fd < 0)
		return error_advise(
			error_os(errno, "cannot make a temporary file in %s", temporary_folder()),
			"set TMPDIR to a folder with room");
	unlink(path.bytes.items);
	return NULL;
}
