#include "remote/download.h"

#include "base/file.h"
#include "remote/record_playback.h"

struct sonde_error *download_file(struct connection *connection, int fd, struct notes *notes,
				  const char *stage)
{
	CLEANUP(download_abandon)
	struct download download = { connection, LANE_FILE };
	CLEANUP(buffer_free) struct buffer piece = { 0 };
	uint64_t total_bytes = 0;

	do {
		TRY(download_next(&download, &piece));
		total_bytes += piece.bytes.count;
		if (total_bytes > PLAYBACK_MAX_FILE_BYTES)
			return error_new(SONDE_ERROR_LIMIT, "it is larger than the limit of 2 GiB");
		TRY(fd_write_fully(fd, piece.bytes.items, piece.bytes.count, "the copy"));
		if (stage)
			notes_progress(notes, stage, total_bytes, 0);
	} while (piece.bytes.count);
	return NULL;
}
