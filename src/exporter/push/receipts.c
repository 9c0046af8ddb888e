#include "exporter/push/receipts.h"

#include <endian.h>
#include <errno.h>
#include <sys/file.h>

#include "base/file.h"
#include "history/pushed.h"

#define NAME "the receipts of a file"

struct sonde_error *receipts_claim(struct receipts *receipts, const char *folder,
				   const struct layout_file *file, bool *is_busy)
{
	TRY(pushed_open_receipts(folder, file, &receipts->fd));
	/* A file system with no locks still serves a lone pusher. */
	*is_busy = flock(receipts->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	return NULL;
}

struct sonde_error *receipts_load(struct receipts *receipts, size_t job_count)
{
	size_t size_bytes = job_count * sizeof(*receipts->counts.items), read_bytes;

	TRY(vec_resize(&receipts->counts, job_count));
	if (receipts->fd < 0 || !job_count)
		return NULL;

	char *bytes = (char *)receipts->counts.items;

	TRY(fd_read_fully(receipts->fd, bytes, size_bytes, &read_bytes, NAME));
	return fd_write_fully(receipts->fd, bytes + read_bytes, size_bytes - read_bytes, NAME);
}

size_t receipts_count(const struct receipts *receipts, size_t job)
{
	return le16toh(receipts->counts.items[job]);
}

struct sonde_error *receipts_add(struct receipts *receipts, size_t job)
{
	uint16_t *count = &receipts->counts.items[job];

	*count = htole16(le16toh(*count) + 1);
	if (receipts->fd >= 0 &&
	    pwrite(receipts->fd, count, sizeof(*count), (off_t)(job * sizeof(*count))) < 0)
		return error_os(errno, "cannot write " NAME);
	return NULL;
}

void receipts_close(struct receipts *receipts)
{
	closep(&receipts->fd);
	vec_free(&receipts->counts);
}
